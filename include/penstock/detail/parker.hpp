// Parker: puts one thread to sleep until one unpark().
//
// park() is false if its deadline came first. The sleeper may destroy the Parker once it is true.
#pragma once

#include <algorithm>
#include <cstdint>

#include "system.hpp"

#if defined(PENSTOCK_SYSTEM_HEADER) || (defined(__linux__) && !defined(PENSTOCK_PORTABLE))

namespace penstock::detail {

class Parker {
 public:
  bool park(Nanos deadline) noexcept {
    // The acquires pair with the release in unpark(): the waker is done with the sleeper's memory.
    if (word_.fetch_or(asleep, acquire) & woken) return true;
    do {
      const Nanos left = deadline == never ? 0 : deadline - now();
      if (deadline != never && left <= 0) return false;
      futex_wait(word_, asleep, std::min(left, longest_sleep));
    } while (!(word_.load(acquire) & woken));
    return true;
  }

  void unpark() noexcept {
    // The word may be gone by the time of the call. The kernel does not touch it, and whoever
    // waits at that address next must allow for spurious wake-ups anyway.
    const void* const address = &word_;
    if (word_.fetch_or(woken, release) & asleep) futex_wake(address);
  }

 private:
  static constexpr std::uint32_t asleep = 1, woken = 2;

  Atomic<std::uint32_t> word_{0};
};

}  // namespace penstock::detail

#else

#include <array>
#include <chrono>
#include <condition_variable>
#include <mutex>

namespace penstock::detail {

class Parker {
 public:
  Parker() noexcept = default;
  Parker(const Parker&) = delete;
  Parker& operator=(const Parker&) = delete;
  ~Parker() { bucket_.sleepers.fetch_sub(1, relaxed); }

  bool park(Nanos deadline) noexcept {
    std::unique_lock lock(bucket_.mutex);
    while (!woken_) {
      const Nanos left = deadline - now();
      if (left <= 0) return false;
      bucket_.changed.wait_for(lock, std::chrono::nanoseconds(std::min(left, longest_sleep)));
    }
    return true;
  }

  void unpark() noexcept {
    Bucket& bucket = bucket_;  // this may be gone once the lock is
    {
      const std::lock_guard lock(bucket.mutex);
      woken_ = true;
    }
    bucket.changed.notify_all();
  }

 private:
  struct Bucket {
    std::mutex mutex;
    std::condition_variable changed;
    AdvisoryAtomic<unsigned> sleepers{0};
  };

  // A few that last for ever, shared only when all are taken. On Windows, making and destroying a
  // condition variable takes system calls under one spin lock, and many threads doing that bring
  // each other to a halt.
  static Bucket& emptiest_bucket() noexcept {
    static union Beds {
      Beds() : all() {}
      ~Beds() {}
      std::array<Bucket, 64> all;
    } buckets;
    for (unsigned company = 0;; ++company) {
      for (Bucket& bucket : buckets.all) {
        unsigned sleepers = bucket.sleepers.load(relaxed);
        if (sleepers <= company &&
            bucket.sleepers.compare_exchange_strong(sleepers, sleepers + 1, relaxed))
          return bucket;
      }
    }
  }

  Bucket& bucket_ = emptiest_bucket();
  bool woken_ = false;
};

}  // namespace penstock::detail

#endif
