// WaitPost: a manual-reset event.
//
// Threads     Any thread may call anything. reset() needs every other call to have returned.
// set()       Releases every thread then waiting, even if clear() follows at once. What came
//             before set() is visible after wait().
// cancel()    wait() returns cancelled, set or not.
// fail(e)     wait() rethrows e. The first cancel or fail wins.
// Lifetime    The last waiter may destroy it as soon as wait() ends, even though the set(),
//             cancel() or fail() that released it has yet to return.
#pragma once

#include "detail/language.hpp"  // first

#include <cstdint>
#include <exception>
#include <mutex>
#include <utility>

#include "detail/stop_state.hpp"
#include "detail/system.hpp"
#include "detail/waiter.hpp"
#include "status.hpp"
#include "wait.hpp"

namespace penstock {

class WaitPost {
 public:
  WaitPost() noexcept = default;
  WaitPost(const WaitPost&) = delete;
  WaitPost& operator=(const WaitPost&) = delete;
  ~WaitPost() { const std::lock_guard let_the_waker_finish(mutex_); }

  void set() noexcept {
    detail::WaitList::Wakeups wakeups;
    const std::lock_guard lock(mutex_);
    // Pairs with the acquires in wait(). A later clear() carries it on, as it takes the mutex.
    phase_.store(phase_.load(detail::relaxed) | is_up, detail::release);
    released_.notify(detail::WaitList::all, wakeups);
  }

  void clear() noexcept {
    const std::lock_guard lock(mutex_);
    const std::uint64_t phase = phase_.load(detail::relaxed);
    if (phase & is_up) phase_.store(phase - is_up + lap, detail::release);
  }

  bool is_set() const noexcept { return (phase_.load(detail::acquire) & is_up) != 0; }

  [[gnu::always_inline]] Status wait(Wait wait = {}) {
    const std::uint64_t phase = phase_.load(detail::acquire);
    if ((phase & (is_up | stopped)) == is_up) [[likely]]
      return Status::ok;
    return wait_slowly(phase, std::move(wait));
  }

  void cancel() noexcept { stop(nullptr); }
  void fail(std::exception_ptr error) { stop(detail::checked_error(std::move(error))); }

  void reset() noexcept {
    const std::lock_guard lock(mutex_);
    phase_.store(0, detail::relaxed);
    stop_.reset();
    released_.reset_blocked();
  }

  /// items_in counts changes to set, items_out changes to clear; pop_blocked is time in wait().
  Stats stats() const noexcept {
    const std::uint64_t phase = phase_.load(detail::relaxed);
    return {phase / lap + (phase & is_up), phase / lap, {}, released_.blocked()};
  }

 private:
  friend detail::Access;

  // The bits above these count clear()s, so a waiter sees a change however soon it is undone.
  static constexpr std::uint64_t is_up = 1, stopped = 2, lap = 4;

  // Whether a waiter that began at this phase may go on.
  bool has_released(std::uint64_t phase) const noexcept {
    return (phase & (is_up | stopped)) != 0 || phase_.load(detail::acquire) != phase;
  }

  [[gnu::noinline]] Status wait_slowly(std::uint64_t phase, Wait wait) {
    const auto is_released = [&] { return has_released(phase); };
    const Status status =
        is_released() ? Status::ok : detail::Waiter(released_, wait).until(is_released);
    return status == Status::ok ? stop_.check() : status;
  }

  void stop(std::exception_ptr error) noexcept {
    detail::WaitList::Wakeups wakeups;
    const std::lock_guard lock(mutex_);
    stop_.stop(std::move(error));
    phase_.store(phase_.load(detail::relaxed) | stopped, detail::release);
    released_.notify(detail::WaitList::all, wakeups);
  }

  detail::Atomic<std::uint64_t> phase_{0};
  detail::Mutex mutex_;  // held by whoever writes phase_, until it is done with this object
  detail::StopState stop_;
  detail::YieldStats yields_;
  detail::Condition released_{yields_, detail::Fence::plain};
};

}  // namespace penstock
