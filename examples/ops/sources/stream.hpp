// Stream: a data set that can only be read from start to end, by one thread at a time.
#pragma once

#include <string>

#include "ops/core/row.hpp"

namespace penstock::ops {

class Stream {
 public:
  virtual ~Stream() = default;

  /// Fills the empty `row`, and gives it a name. False at the end.
  virtual bool next(TensorRow& row, std::string& name) = 0;
};

}  // namespace penstock::ops
