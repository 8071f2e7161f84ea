// Awaiter: turns any blocking call into something that a coroutine can await.
//
// It makes the call with a Wait that has no time, and that records what the call would have waited
// for. It subscribes to that condition, and makes the call again in place of testing the condition.
// A notification or a stop then posts a job, which goes round again on the user's executor.
#pragma once

#include <concepts>
#include <coroutine>
#include <cstdint>
#include <exception>
#include <functional>
#include <optional>
#include <stop_token>
#include <type_traits>
#include <utility>

#include "../status.hpp"
#include "../wait.hpp"
#include "condition.hpp"
#include "outcome.hpp"
#include "system.hpp"

namespace penstock::detail {

// The part that does not depend on the call's type.
class Suspension {
 public:
  /// What is given to `post`.
  struct Job {
    void operator()() const {
      if (suspension->advance()) suspension->coroutine_.resume();
    }
    Suspension* suspension;
  };

  struct Calls {
    bool (*attempt)(Suspension&) noexcept;  ///< true once the call is complete
    void (*post)(Suspension&) noexcept;
  };

  /// The call has just timed out. False if it is complete after all, or was stopped.
  [[gnu::noinline]] bool suspend(std::coroutine_handle<> coroutine, const Calls& calls,
                                 std::stop_token token) noexcept {
    coroutine_ = coroutine;
    calls_ = calls;
    token_ = std::move(token);
    start_ = now();
    subscription_.on_wake = [](WaitList::Node& node) noexcept {
      static_cast<Suspension*>(static_cast<Subscription&>(node).waiter)->signal(woken);
    };
    subscription_.waiter = this;
    subscription_.since = start_;
    on_stop_.emplace(token_, signal_stop_);
    return !advance();
  }

  Suspension() noexcept = default;
  Suspension(const Suspension&) = delete;
  Suspension& operator=(const Suspension&) = delete;

  // If the coroutine is destroyed while suspended.
  ~Suspension() {
    on_stop_.reset();
    if (is_subscribed_ && !subscription_.condition->remove(subscription_))
      subscription_.condition->notify(1);
    if (subscription_.condition != nullptr) subscription_.drop_priority();
  }

  void* awaiter = nullptr;
  Blocker blocker;  ///< of the latest attempt; without a condition, only a device can end the wait

 private:
  // Whichever signal comes first after `armed` posts the job.
  static constexpr std::uint32_t armed = 1, woken = 2, stopped = 4;

  struct SignalStop {
    void operator()() const noexcept { suspension->signal(stopped); }
    Suspension* suspension;
  };

  void signal(std::uint32_t cause) noexcept {
    // Acquires the awaiter from arm(), and releases it to whoever sees the cause.
    if (state_.fetch_or(cause, acq_rel) == armed) calls_.post(*this);
  }

  // True if no signal has come. The next then posts a job, so this thread must leave the awaiter.
  bool arm() noexcept { return state_.fetch_or(armed, release) == 0; }

  // True once the coroutine may go on. Otherwise a job will call it again.
  bool advance() noexcept {
    for (;;) {
      const bool was_subscribed = is_subscribed_;
      if (is_subscribed_ && !unsubscribe()) return false;
      if (!is_complete_ && (was_subscribed || blocker.condition == nullptr)) attempt_again();
      if (is_complete_ || stop_requested(token_)) return finish();
      if (blocker.condition == nullptr) {
        calls_.post(*this);
        return false;
      }
      const Blocker awaited = blocker;
      subscribe();
      is_complete_ = calls_.attempt(*this);
      if (!is_complete_ && blocker == awaited && !stop_requested(token_) && arm()) return false;
    }
  }

  void attempt_again() noexcept {
    if (subscription_.priority != 0) subscription_.claim_priority();  // the thread may be another
    is_complete_ = calls_.attempt(*this);
  }

  void subscribe() noexcept {
    const bool is_old = subscription_.condition == blocker.condition;
    if (!is_old && subscription_.condition != nullptr) subscription_.drop_priority();
    subscription_.condition = blocker.condition;
    subscription_.key = blocker.key;
    if (is_old && now() - start_ > starvation_time) subscription_.claim_priority();
    // Pairs with the release in signal(): a stop whose signal this erases is seen in the token.
    state_.exchange(0, acquire);
    is_subscribed_ = true;
    blocker.condition->add(subscription_, is_old ? WaitList::Place::by_age : WaitList::Place::last);
  }

  // False if a notifier has taken the subscription, and has yet to signal.
  bool unsubscribe() noexcept {
    if (!subscription_.condition->remove(subscription_)) {
      // Pairs with the release in signal(): the notifier is done with the awaiter.
      while (!(state_.fetch_and(woken, acquire) & woken)) {
        if (arm()) return false;
      }
      if (is_complete_) subscription_.condition->notify(1);  // it has no use for the wake-up
    }
    is_subscribed_ = false;
    return true;
  }

  bool finish() noexcept {
    if (subscription_.condition == nullptr) return true;
    subscription_.condition->add_blocked(now() - start_);
    subscription_.drop_priority();
    return true;
  }

  std::coroutine_handle<> coroutine_;
  Calls calls_{};
  std::stop_token token_;
  Nanos start_ = 0;
  Subscription subscription_;
  Atomic<std::uint32_t> state_{0};
  bool is_subscribed_ = false;  // it is listed, or its notifier's signal has not been seen
  bool is_complete_ = false;
  SignalStop signal_stop_{this};
  std::optional<OnStop<SignalStop>> on_stop_;
};

// Once it has posted, the awaiter may be gone, so it calls a copy. A `post` that cannot be copied,
// or that changes as it is called, is referred to.
template <class Post, class Plain = std::decay_t<Post>>
using HeldPost = std::conditional_t<!std::is_lvalue_reference_v<Post> ||
                                        (std::copy_constructible<Plain> &&
                                         std::invocable<const Plain&, Suspension::Job>),
                                    Plain, std::reference_wrapper<std::remove_reference_t<Post>>>;

template <class Call, class Post>
class [[nodiscard]] Awaiter {
 public:
  using Outcome = std::invoke_result_t<Call&, Wait>;

  Awaiter(Call call, Post post, std::stop_token token)
      : call_(std::move(call)), post_(std::move(post)), token_(std::move(token)) {}

  /// Before it is awaited.
  Awaiter(Awaiter&& other) noexcept(std::is_nothrow_move_constructible_v<Post>)
      : call_(std::move(other.call_)),
        post_(std::move(other.post_)),
        token_(std::move(other.token_)) {}

  [[gnu::always_inline]] bool await_ready() { return attempt(first_blocker_); }

  bool await_suspend(std::coroutine_handle<> coroutine) noexcept {
    Suspension& suspension = suspension_.emplace();
    suspension.awaiter = this;
    suspension.blocker = first_blocker_;
    return suspension.suspend(coroutine, {&attempt_again, &post_job}, std::move(token_));
  }

  [[gnu::always_inline]] Outcome await_resume() {
    if (error_) [[unlikely]]
      std::rethrow_exception(error_);
    if (status_of(outcome_) == Status::timeout) return Status::cancelled;
    return std::move(outcome_);
  }

 private:
  [[gnu::always_inline]] bool attempt(Blocker& blocker) {
    return attempt_into(outcome_, [&] { return call_(Wait(blocker)); }) != Status::timeout;
  }

  static bool attempt_again(Suspension& suspension) noexcept {
    Awaiter& self = *static_cast<Awaiter*>(suspension.awaiter);
    suspension.blocker = {};
    try {
      return self.attempt(suspension.blocker);
    } catch (...) {
      self.error_ = std::current_exception();
      return true;
    }
  }

  // NOLINTNEXTLINE(bugprone-exception-escape): a post that throws ends the program
  static void post_job(Suspension& suspension) noexcept {
    Post post = std::as_const(static_cast<Awaiter*>(suspension.awaiter)->post_);
    (void)post(Suspension::Job{&suspension});
  }

  Call call_;
  Post post_;
  std::stop_token token_;
  Blocker first_blocker_;
  Outcome outcome_{Status::empty};
  std::exception_ptr error_;
  std::optional<Suspension> suspension_;
};

}  // namespace penstock::detail
