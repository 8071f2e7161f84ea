#include "ops/core/origin.hpp"

#include <pthread.h>

#include <stdexcept>
#include <string>

namespace penstock::ops {
namespace {

std::uint64_t forks_so_far = 0;  // changed only in a child, while that has one thread

[[maybe_unused]] const int counts_forks = pthread_atfork(nullptr, nullptr, [] { ++forks_so_far; });

}  // namespace

Origin::Origin() noexcept : forks_(forks_so_far) {}

bool Origin::is_here() const noexcept { return forks_ == forks_so_far; }

void Origin::require_here(const char* what) const {
  if (is_here()) return;
  throw std::runtime_error(std::string(what) +
                           " cannot be used in a forked child, which does not have its threads; "
                           "make a new one in the child");
}

}  // namespace penstock::ops
