// What a TaskGroup watches, and how its first error or cancel reaches all of it.
//
// Stopping a primitive runs users' code: destructors of items, stop callbacks, other groups. So it
// is done under no lock, and may come back here on the same thread.
#pragma once

#include <condition_variable>
#include <cstddef>
#include <exception>
#include <functional>
#include <list>
#include <mutex>
#include <stop_token>
#include <thread>
#include <utility>

#include "stop_state.hpp"

namespace penstock::detail {

class WatchList {
 public:
  /// Fails a primitive with the error, or cancels it if that is null.
  using Stop = std::function<void(const std::exception_ptr&)>;

  void add(std::list<Stop> stops) {
    std::unique_lock lock(mutex_);
    if (!state_.is_stopped()) return stops_.splice(stops_.end(), stops);
    lock.unlock();
    for (const Stop& stop : stops) stop(state_.error());
  }

  /// Stops everything with the first error, then requests stop. A thread that comes meanwhile does
  /// the same, since waiting for the first could deadlock two groups that watch each other.
  [[gnu::noinline]] void stop(std::exception_ptr error) noexcept {
    Caller me;
    {
      const std::lock_guard lock(mutex_);
      state_.stop(std::move(error));
      if (is_done_ || is_in_stop(me.thread)) return;
      me.next = std::exchange(callers_, &me);
    }
    for (const Stop& stop : stops_) stop(state_.error());
    source_.request_stop();
    const std::lock_guard lock(mutex_);
    Caller** link = &callers_;
    while (*link != &me) link = &(*link)->next;
    *link = me.next;
    is_done_ = true;
    left_.notify_all();
  }

  /// Once this returns, nothing that was watched is touched again.
  void release_all() noexcept {
    std::unique_lock lock(mutex_);
    is_done_ = true;
    left_.wait(lock, [this] { return callers_ == nullptr; });
  }

  std::exception_ptr error() const noexcept { return state_.error(); }
  bool is_stopped() const noexcept { return state_.is_stopped(); }
  Status check() const { return state_.check(); }
  std::stop_token token() const noexcept { return source_.get_token(); }

 private:
  struct Caller {
    std::thread::id thread = std::this_thread::get_id();
    Caller* next = nullptr;
  };

  bool is_in_stop(std::thread::id thread) const noexcept {
    for (const Caller* caller = callers_; caller != nullptr; caller = caller->next) {
      if (caller->thread == thread) return true;
    }
    return false;
  }

  std::mutex mutex_;
  StopState state_;  // once stopped, neither it nor `stops_` changes
  std::list<Stop> stops_;
  Caller* callers_ = nullptr;  // the threads inside stop()
  bool is_done_ = false;       // stop() has nothing left to do
  std::condition_variable left_;
  std::stop_source source_;
};

}  // namespace penstock::detail
