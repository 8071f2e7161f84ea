// AdaptiveMutex: a mutex for sections much shorter than a sleep. It spins for about 2 us first.
#pragma once

#include <atomic>
#include <mutex>

namespace penstock::ops {

class AdaptiveMutex {
 public:
  void lock() {
    if (!spin()) mutex_.lock();
    looks_held_.store(true, std::memory_order_relaxed);
  }

  void unlock() {
    looks_held_.store(false, std::memory_order_relaxed);
    mutex_.unlock();
  }

 private:
  bool spin() {
    for (int turn = 0; turn < 64; ++turn) {
      if (!looks_held_.load(std::memory_order_relaxed) && mutex_.try_lock()) return true;
#ifdef __x86_64__
      __builtin_ia32_pause();
#endif
    }
    return false;
  }

  std::mutex mutex_;
  std::atomic<bool> looks_held_ = false;  // a hint, so that spinning only reads; it orders nothing
};

}  // namespace penstock::ops
