// TaskGroup: named threads that succeed, fail or stop together.
//
// Threads     Any thread may call anything, tasks too, except that a task cannot join() its own
//             group. The destructor needs every other outside call to have returned.
// Errors      The first exception from a task fails everything watched, then requests stop.
//             join() rethrows that one.
// cancel()    Cancels everything watched, then requests stop. join() throws Cancelled, unless an
//             error came first.
// Lifetime    What is watched must outlive the group, so declare the group last. Unless it was
//             joined, the destructor cancels and joins. It never throws. Groups may watch each
//             other, and end in any order. A thread is released once its task has ended.
#pragma once

#include "detail/language.hpp"  // first

#include <algorithm>
#include <atomic>
#include <concepts>
#include <cstddef>
#include <exception>
#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <stdexcept>
#include <stop_token>
#include <string>
#include <thread>
#include <type_traits>
#include <utility>

#include "detail/stop_state.hpp"
#include "detail/storage.hpp"
#include "detail/watch_list.hpp"
#include "status.hpp"
#include "wait.hpp"
#include "wait_post.hpp"

#if defined(__linux__)
#include <pthread.h>
#endif

namespace penstock {

namespace detail {
struct Nothing {
  void operator()() const noexcept {}
};
}  // namespace detail

template <class Primitive>
concept Stoppable = requires(Primitive& primitive, std::exception_ptr error) {
  primitive.cancel();
  primitive.fail(error);
};

class TaskGroup {
 public:
  TaskGroup() { none_running_.set(); }
  TaskGroup(const TaskGroup&) = delete;
  TaskGroup& operator=(const TaskGroup&) = delete;

  ~TaskGroup() {
    if (!joined_) {
      cancel();
      (void)join_threads(Wait());
    }
    watched_->release_all();
  }

  /// Stops these primitives when the group stops, or at once if it already has.
  template <Stoppable... Primitives>
  void watch(Primitives&... primitives) {
    watched_->add({stop_of(primitives)...});
  }

  /// Runs function(stop_token) or function() on a new thread.
  template <class Function>
  void spawn(std::string name, Function function) {
    static_assert(std::invocable<Function&> || std::invocable<Function&, std::stop_token>,
                  "penstock: a task takes no argument or a std::stop_token");
    const std::lock_guard lock(mutex_);
    Threads entry(1);  // spliced in only once its thread has started
    entry.front() = std::thread([this, self = entry.begin(), name = std::move(name),
                                 function = std::move(function)]() mutable {
      name_this_thread(name);
      run(function);
      retire(self);
    });
    running_.splice(running_.end(), entry);
    none_running_.clear();
    joined_ = false;
  }

  /// Runs function(index, stop_token) or function(index) on `count` new threads. Each gets a copy
  /// of the function, or if it cannot be copied they share it. The last thread to end runs then(),
  /// unless the group has stopped.
  template <class Function, std::invocable Then = detail::Nothing>
  void spawn_many(const std::string& name, std::size_t count, Function function, Then then = {}) {
    static_assert(std::invocable<Function&, std::size_t> ||
                      std::invocable<Function&, std::size_t, std::stop_token>,
                  "penstock: a task of many takes its index, and perhaps a std::stop_token");
    struct Shared {
      Function function;
      Then then;
      std::atomic<std::size_t> unfinished;
    };
    const auto shared =
        std::make_shared<Shared>(std::move(function), std::move(then),
                                 detail::checked_positive(count, "the number of tasks"));
    for (std::size_t index = 0; index < count; ++index) {
      spawn(name + ' ' + std::to_string(index), [this, shared, index] {
        if constexpr (std::copy_constructible<Function>) {
          Function own = std::as_const(shared->function);
          call(own, index);
        } else {
          call(shared->function, index);
        }
        if (--shared->unfinished == 0 && !watched_->is_stopped()) (void)shared->then();
      });
    }
  }

  void cancel() noexcept { watched_->stop(nullptr); }

  /// Stops the group as if a task had thrown. This lets one group watch another.
  void fail(std::exception_ptr error) { watched_->stop(detail::checked_error(std::move(error))); }

  /// Waits for every task, those spawned meanwhile too.
  void join() {
    if (join(Wait()) != Status::ok) throw Cancelled();
  }

  /// join() with a limit; reaching it leaves the tasks running. Returns cancelled in place of
  /// throwing Cancelled.
  Status join(const Wait& wait) {
    if (is_own_thread()) throw std::logic_error("penstock: a task cannot join its own group");
    const Status status = join_threads(wait.started());
    return status == Status::ok ? watched_->check() : status;
  }

  std::stop_token stop_token() const noexcept { return watched_->token(); }

 private:
  friend detail::Access;

  using Threads = std::list<std::thread>;

  template <class Primitive>
  static detail::WatchList::Stop stop_of(Primitive& primitive) {
    if constexpr (std::same_as<Primitive, TaskGroup>) {
      // A weak_ptr, since of two groups that watch each other, one is destroyed first.
      return [list = std::weak_ptr(primitive.watched_)](const std::exception_ptr& error) {
        if (const auto alive = list.lock()) alive->stop(error);
      };
    } else {
      return [target = std::addressof(primitive)](const std::exception_ptr& error) {
        detail::fail_or_cancel(*target, error);
      };
    }
  }

  static void name_this_thread([[maybe_unused]] std::string& name) noexcept {
#if defined(__linux__)
    // Linux keeps 15 bytes. Cut between characters.
    std::size_t length = std::min<std::size_t>(name.size(), 15);
    while (length > 0 && (name[length] & 0xC0) == 0x80) --length;
    name.resize(length);
    pthread_setname_np(pthread_self(), name.c_str());
#endif
  }

  template <class Function, class... Index>
  void call(Function& function, Index... index) {
    if constexpr (std::invocable<Function&, Index..., std::stop_token>) {
      (void)function(index..., stop_token());
    } else if constexpr (std::invocable<Function&, Index...>) {
      (void)function(index...);
    }
  }

  // The function and what it holds are destroyed before the task counts as ended.
  template <class Function>
  void run(Function& stored) noexcept {
    std::optional<Function> function;
    try {
      function.emplace(std::move(stored));
      call(*function);
    } catch (...) {
      watched_->stop(std::current_exception());
    }
  }

  // A thread cannot join itself, so each joins the one that ended before it.
  void retire(Threads::iterator self) noexcept {
    std::unique_lock lock(mutex_);
    std::thread previous = std::exchange(last_ended_, std::move(*self));
    running_.erase(self);
    if (running_.empty()) none_running_.set();
    lock.unlock();
    if (previous.joinable()) previous.join();
  }

  [[gnu::noinline]] bool is_own_thread() {
    const std::lock_guard lock(mutex_);
    return std::ranges::contains(running_, std::this_thread::get_id(), &std::thread::get_id);
  }

  Status join_threads(const Wait& wait) {
    for (;;) {
      if (const Status status = none_running_.wait(wait); status != Status::ok) return status;
      const std::lock_guard one_joiner(join_mutex_);
      std::unique_lock lock(mutex_);
      if (!running_.empty()) continue;
      joined_ = !last_ended_.joinable();
      if (joined_) return Status::ok;
      std::thread last = std::move(last_ended_);
      lock.unlock();
      last.join();
    }
  }

  const std::shared_ptr<detail::WatchList> watched_ = std::make_shared<detail::WatchList>();
  std::mutex join_mutex_;

  std::mutex mutex_;
  Threads running_;
  std::thread last_ended_;  // joining it joins all that ended before it
  WaitPost none_running_;
  std::atomic<bool> joined_ = false;  // the destructor reads it while a task may spawn
};

}  // namespace penstock
