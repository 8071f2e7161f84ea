// Without NDEBUG, catches a second thread at a queue's unshared end.
#pragma once

#include <stdexcept>

#include "system.hpp"

namespace penstock::detail {

// It is always inlined, so the function that sets the flag also clears it, even if files built with
// and without NDEBUG are linked.
template <class End>
class SharingCheck {
 public:
  [[gnu::always_inline]] explicit SharingCheck(End& end) : end_(end) {
#ifndef NDEBUG
    if constexpr (!End::shared) {
      if (end_.in_call.load(relaxed)) [[unlikely]]
        throw_shared();
      end_.in_call.store(true, relaxed);
    }
#endif
  }
  SharingCheck(const SharingCheck&) = delete;
  SharingCheck& operator=(const SharingCheck&) = delete;
  [[gnu::always_inline]] ~SharingCheck() {
#ifndef NDEBUG
    if constexpr (!End::shared) end_.in_call.store(false, relaxed);
#endif
  }

 private:
  [[noreturn, gnu::noinline]] static void throw_shared() {
    throw std::logic_error(End::pushes
                               ? "penstock: two threads push at once to a single-producer queue"
                               : "penstock: two threads pop at once from a single-consumer queue");
  }

  [[maybe_unused]] End& end_;
};

}  // namespace penstock::detail
