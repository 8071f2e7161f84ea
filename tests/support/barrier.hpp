// std::barrier, except where the standard library's loses wake-ups.
#pragma once

#include <barrier>
#include <condition_variable>
#include <cstddef>
#include <functional>
#include <mutex>
#include <penstock/detail/system.hpp>

namespace penstock::test {

class Barrier {
 public:
  Barrier(
      std::size_t count, std::function<void()> completion = [] {})
      : count_(count), completion_(std::move(completion)) {}

  void arrive_and_wait() {
    if (!detail::library_loses_wakeups) return standard_.arrive_and_wait();
    std::unique_lock lock(mutex_);
    const std::size_t end = (arrivals_ / count_ + 1) * count_;
    if (++arrivals_ == end) {
      completion_();
      opened_.notify_all();
    }
    opened_.wait(lock, [&] { return arrivals_ >= end; });
  }

 private:
  struct Complete {
    void operator()() const noexcept { (*function)(); }
    std::function<void()>* function;
  };

  const std::size_t count_;
  std::function<void()> completion_;
  std::barrier<Complete> standard_{static_cast<std::ptrdiff_t>(count_), Complete{&completion_}};
  std::size_t arrivals_ = 0;
  std::mutex mutex_;
  std::condition_variable opened_;
};

}  // namespace penstock::test
