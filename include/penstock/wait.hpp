// Wait: how long a call may block. It is the last argument of every call that can.
//
//   queue.pop();  queue.pop(10ms);  queue.pop(steady_deadline);  queue.pop(stop_token);
//   queue.pop({stop_token, 10ms});  queue.pop({stop_token, steady_deadline});
//
// Time is the steady clock. Any duration works, from negative to hours::max(), and covers the
// whole call. A call that runs out of time returns Status::timeout; one whose token is stopped
// returns Status::cancelled. Neither happens to a call that need not block.
#pragma once

#include "detail/language.hpp"  // first

#include <chrono>
#include <cstdint>
#include <limits>
#include <stop_token>
#include <utility>

#include "detail/system.hpp"
#include "status.hpp"

namespace penstock {

namespace detail {
struct Blocker;
}

class Wait {
 public:
  using Clock = std::chrono::steady_clock;

  Wait() noexcept = default;
  Wait(std::stop_token token) noexcept : token_(std::move(token)) {}

  template <class Rep, class Period>
  Wait(std::chrono::duration<Rep, Period> timeout) noexcept : Wait({}, timeout) {}

  template <class Duration>
  Wait(std::chrono::time_point<Clock, Duration> deadline) noexcept : Wait({}, deadline) {}

  template <class Rep, class Period>
  Wait(std::stop_token token, std::chrono::duration<Rep, Period> timeout) noexcept
      : token_(std::move(token)), nanos_(saturate(timeout)), relative_(nanos_ != unlimited) {}

  template <class Duration>
  Wait(std::stop_token token, std::chrono::time_point<Clock, Duration> deadline) noexcept
      : token_(std::move(token)), nanos_(saturate(deadline.time_since_epoch())) {}

  const std::stop_token& token() const noexcept { return token_; }
  bool is_timed() const noexcept { return nanos_ != unlimited; }

  /// When a call that begins at `start` runs out of time; time_point::max() for never.
  Clock::time_point deadline(Clock::time_point start) const noexcept {
    if (!is_timed()) return Clock::time_point::max();
    return (relative_ ? start : Clock::time_point()) + std::chrono::nanoseconds(nanos_);
  }

  /// The same limit with its clock started, for several calls to share.
  Wait started() const noexcept {
    if (!relative_) return *this;
    return {token_, deadline(Clock::time_point(std::chrono::nanoseconds(detail::now())))};
  }

  /// Internal, for coroutines. Where the call would block, it records in `blocker` the condition
  /// that it needs, and returns timeout.
  explicit Wait(detail::Blocker& blocker) noexcept : nanos_(0), blocker_(&blocker) {}
  friend detail::Blocker* blocker_of(const Wait& wait) noexcept { return wait.blocker_; }

 private:
  static constexpr std::int64_t unlimited = std::numeric_limits<std::int64_t>::max();

  // Rounds up. A century or more is no limit, which leaves room to add the present time.
  template <class Rep, class Period>
  static std::int64_t saturate(std::chrono::duration<Rep, Period> time) noexcept {
    const double nanos = std::chrono::duration<double, std::nano>(time).count();
    if (!(nanos > 0)) return 0;
    if (nanos >= 3.2e18) return unlimited;
    return static_cast<std::int64_t>(nanos * (1 + 1e-15)) + 1;
  }

  std::stop_token token_;
  std::int64_t nanos_ = unlimited;
  detail::Blocker* blocker_ = nullptr;
  bool relative_ = false;
};

}  // namespace penstock
