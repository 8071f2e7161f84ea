// A loop on several threads, for the work of opening a data set.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <stop_token>

#include "ops/core/cores.hpp"

namespace penstock::ops {

struct Parallel {
  /// Calls step(0) to step(count - 1). Throws the first error from a step, or Cancelled on `stop`.
  void for_each(std::uint64_t count, const std::function<void(std::uint64_t)>& step) const;

  std::size_t workers = usable_cores();
  std::stop_token stop = {};
};

}  // namespace penstock::ops
