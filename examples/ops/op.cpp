#include "ops/op.hpp"

#include <algorithm>
#include <fstream>
#include <iostream>
#include <thread>

#ifdef __linux__
#include <sched.h>

#include "ops/text.hpp"
#endif

namespace penstock::ops {

std::size_t usable_cores() {
  std::size_t cores = std::thread::hardware_concurrency();
#ifdef __linux__
  if (cpu_set_t allowed; sched_getaffinity(0, sizeof allowed, &allowed) == 0) {
    cores = static_cast<std::size_t>(CPU_COUNT(&allowed));
  }
  std::size_t quota = 0;  // "max" where there is none, which reads as no number
  std::size_t period = 0;
  if (std::ifstream("/sys/fs/cgroup/cpu.max") >> quota >> period && period != 0) {
    cores = std::min(cores, (quota + period - 1) / period);
  }
#endif
  return std::max<std::size_t>(cores, 1);
}

void Progress::require_within(std::uint64_t positions) const {
  if (position > positions) {
    throw std::out_of_range(
        formatted("cannot start at position {} of an epoch with {}", position, positions));
  }
}

std::optional<std::string> excuse(const TensorRow& row, OnError policy) {
  if (!row.error || policy == OnError::fail) return std::nullopt;
  try {
    std::rethrow_exception(row.error);
  } catch (const DataError& error) {
    return error.what();
  } catch (...) {
    return std::nullopt;
  }
}

void print_skip(const std::string& reason) { std::cerr << "penstock: skipped " + reason + '\n'; }

}  // namespace penstock::ops
