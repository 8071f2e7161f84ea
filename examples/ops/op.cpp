#include "ops/op.hpp"

#include <iostream>

#include "ops/text.hpp"

namespace penstock::ops {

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

std::exception_ptr nothing_left(std::uint64_t epoch, const std::string& reason) {
  return std::make_exception_ptr(
      DataError(formatted("epoch {}", epoch),
                "nothing is left after skipping the bad rows, such as " + reason));
}

void print_skip(const std::string& reason) { std::cerr << "penstock: skipped " + reason + '\n'; }

}  // namespace penstock::ops
