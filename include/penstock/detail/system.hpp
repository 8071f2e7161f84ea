// The seam: every atomic, lock, fence, clock reading and sleep in the primitives comes from here.
//
// Define PENSTOCK_SYSTEM_HEADER as a header that declares the same names to run the library on
// something else, such as a model checker. Define PENSTOCK_PORTABLE to use on Linux the path that
// other systems get. Either must be the same in every file of a program.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <limits>

namespace penstock::detail {

/// The way into a primitive for what waits on it from outside. See access.hpp.
struct Access;

/// Tests define it, to put a primitive in a state that only contention would bring about.
struct TestAccess;

using Nanos = std::int64_t;
inline constexpr Nanos never = std::numeric_limits<Nanos>::max();
inline constexpr Nanos longest_sleep = 86'400'000'000'000;  // some systems overflow on more

// Two 64-byte lines: Intel cores fetch them in pairs, and Apple's are this long.
inline constexpr std::size_t cache_line = 128;

/// Advice or a statistic: always relaxed, and no contract depends on its value.
template <class T>
using AdvisoryAtomic = std::atomic<T>;

}  // namespace penstock::detail

#ifdef PENSTOCK_SYSTEM_HEADER
#include PENSTOCK_SYSTEM_HEADER
#else

#include <chrono>
#include <mutex>
#include <stop_token>
#include <thread>

namespace penstock::detail {

template <class T>
using Atomic = std::atomic<T>;
using Mutex = std::mutex;

template <class Function>
using OnStop = std::stop_callback<Function>;
inline bool stop_requested(const std::stop_token& token) noexcept { return token.stop_requested(); }

/// A threshold. The model checker takes the second value, to reach in a few steps what lies beyond
/// it.
template <class T>
constexpr T real_or_model(T in_use, T /*when_checked*/) noexcept {
  return in_use;
}

inline Nanos now() noexcept {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

inline void yield() noexcept { std::this_thread::yield(); }

inline void relax() noexcept {
#if defined(__GNUC__) && (defined(__x86_64__) || defined(__i386__))
  asm volatile("pause");
#elif defined(__GNUC__) && defined(__aarch64__)
  asm volatile("isb");
#endif
}

// One half of an asymmetric fence. Against a heavy_fence() in another thread, the two act as a
// pair of sequentially consistent fences. Against another light_fence() it orders nothing.
inline void light_fence() noexcept { std::atomic_signal_fence(std::memory_order_seq_cst); }

}  // namespace penstock::detail

// Each defines this_thread(), has_heavy_fence() and heavy_fence(). Linux adds the futex.
#if defined(__linux__) && !defined(PENSTOCK_PORTABLE)
#include "system_linux.hpp"
#else
#include "system_portable.hpp"
#endif

#endif

namespace penstock::detail {

inline constexpr auto relaxed = std::memory_order_relaxed;
inline constexpr auto acquire = std::memory_order_acquire;
inline constexpr auto release = std::memory_order_release;
inline constexpr auto acq_rel = std::memory_order_acq_rel;

}  // namespace penstock::detail
