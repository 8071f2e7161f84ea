// Data: what a Python loader is given, not yet opened.
#pragma once

#include <functional>

#include "ops/loader/data_set.hpp"

namespace penstock::python {

struct Data {
  /// Opens the data. Called without the GIL.
  std::function<ops::DataSet(const ops::DataOptions&)> open;
  bool is_python = false;  ///< loading runs the user's code
};

}  // namespace penstock::python
