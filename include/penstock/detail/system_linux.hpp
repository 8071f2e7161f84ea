// Sleeping and the heavy fence on Linux: futex and membarrier. Part of system.hpp.
#pragma once

#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <chrono>
#include <cstdint>
#include <thread>

namespace penstock::detail {

// A system call that leaves the caller's errno alone. Inlined, it could use the address of errno
// from before a fiber changed thread.
template <class... Args>
[[gnu::noinline]] bool system_call(long number, Args... args) noexcept {
  const int saved = errno;
  const bool worked = ::syscall(number, args...) >= 0;
  errno = saved;
  return worked;
}

// Kernel ABI: linux/futex.h.
inline constexpr int futex_wait_private = 128, futex_wake_private = 129;

/// Sleeps if `word` is `expected`, for at most `nanos` unless that is 0. May return for no reason.
inline void futex_wait(const std::atomic<std::uint32_t>& word, std::uint32_t expected,
                       std::int64_t nanos) noexcept {
  const struct {
    long seconds, nanos;
  } timeout{static_cast<long>(nanos / 1'000'000'000), static_cast<long>(nanos % 1'000'000'000)};
  system_call(SYS_futex, &word, futex_wait_private, expected, nanos == 0 ? nullptr : &timeout);
}

inline void futex_wake(const void* word) noexcept {
  system_call(SYS_futex, word, futex_wake_private, 1);
}

/// Not 0, and unlike that of any other living thread. Each asm is volatile because compilers assume
/// that a function stays on one thread, which a fiber does not.
#if defined(__x86_64__) || defined(__aarch64__)
inline std::uintptr_t this_thread() noexcept {
  std::uintptr_t thread_pointer = 0;
#ifdef __x86_64__
  asm volatile("mov {%%fs:0, %0|%0, fs:0}" : "=r"(thread_pointer));
#else
  asm volatile("mrs %0, tpidr_el0" : "=r"(thread_pointer));
#endif
  return thread_pointer;
}
#else
[[gnu::noinline]] inline std::uintptr_t this_thread() noexcept {
  asm volatile("");
  return reinterpret_cast<std::uintptr_t>(&errno);
}
#endif

// Kernel ABI: linux/membarrier.h.
inline constexpr int membarrier_private_expedited = 8, membarrier_register = 16;

// The first call registers the process, which takes milliseconds once it has other threads.
inline bool has_heavy_fence() noexcept {
  static const bool registered = system_call(SYS_membarrier, membarrier_register, 0, 0);
  return registered;
}

// So make that call as the program starts, when it takes microseconds.
inline const bool heavy_fence_registered_early = has_heavy_fence();

inline void heavy_fence() noexcept {
  if (system_call(SYS_membarrier, membarrier_private_expedited, 0, 0)) return;
  // A sandbox entered after registration can refuse the call. Other cores' stores then get time
  // to drain: that takes microseconds, or ends with the next scheduler tick.
  std::this_thread::sleep_for(std::chrono::milliseconds(10));
}

}  // namespace penstock::detail
