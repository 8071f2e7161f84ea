// TaskGroup: named threads that succeed, fail or stop together.
//
// Threads     Any thread may call anything, tasks too, except that a task cannot join() its own
//             group. The destructor needs every other outside call to have returned.
// Errors      The first exception from a task fails everything watched, then requests stop.
//             join() rethrows that one.
// cancel()    Cancels everything watched, then requests stop. join() throws Cancelled, unless an
//             error came first.
// Lifetime    What is watched must outlive the group, so declare the group last. Unless it was
//             joined, the destructor cancels and joins. It never throws.
#pragma once

#include "detail/language.hpp"  // first

#include <algorithm>
#include <concepts>
#include <exception>
#include <list>
#include <mutex>
#include <stdexcept>
#include <stop_token>
#include <string>
#include <thread>
#include <type_traits>
#include <utility>
#include <vector>

#include "detail/stop_state.hpp"
#include "status.hpp"

#if defined(__linux__)
#include <pthread.h>
#endif

namespace penstock {

template <class Primitive>
concept Stoppable = requires(Primitive& primitive, std::exception_ptr error) {
  primitive.cancel();
  primitive.fail(error);
};

class TaskGroup {
 public:
  TaskGroup() = default;
  TaskGroup(const TaskGroup&) = delete;
  TaskGroup& operator=(const TaskGroup&) = delete;

  ~TaskGroup() {
    if (joined_) return;
    cancel();
    join_threads();
  }

  /// If the group has already stopped, so do they, at once.
  template <Stoppable... Primitives>
  void watch(Primitives&... primitives) {
    const std::lock_guard lock(mutex_);
    const auto added =
        watched_.insert(watched_.end(), {Watched{&primitives, &stop_one<Primitives>}...});
    if (stop_.is_stopped()) std::for_each(added, watched_.end(), [this](auto one) { tell(one); });
  }

  /// Runs function(stop_token) or function() on a new thread.
  template <class Function>
  void spawn(std::string name, Function function) {
    static_assert(std::invocable<Function&> || std::invocable<Function&, std::stop_token>,
                  "penstock: a task takes no argument or a std::stop_token");
    auto task = [this, name = std::move(name), function = std::move(function)]() mutable {
      name_this_thread(name);
      try {
        if constexpr (std::invocable<Function&, std::stop_token>) {
          (void)function(stop_token());
        } else if constexpr (std::invocable<Function&>) {
          (void)function();
        }
      } catch (...) {
        stop(std::current_exception());
      }
    };
    const std::lock_guard lock(mutex_);
    threads_.emplace_back(std::move(task));
    joined_ = false;
  }

  void cancel() noexcept { stop(nullptr); }

  /// Stops the group as if a task had thrown. This lets one group watch another.
  void fail(std::exception_ptr error) { stop(detail::required(std::move(error))); }

  /// Waits for every task, those spawned meanwhile too.
  void join() {
    {
      const std::lock_guard lock(mutex_);
      const auto self = std::this_thread::get_id();
      if (self == joining_ || std::ranges::contains(threads_, self, &std::thread::get_id)) {
        throw std::logic_error("penstock: a task cannot join its own group");
      }
    }
    join_threads();
    if (stop_.check() != Status::ok) throw Cancelled();
  }

  std::stop_token stop_token() const noexcept { return source_.get_token(); }

 private:
  struct Watched {
    void* primitive;
    void (*stop)(void*, const std::exception_ptr&);
  };

  template <class Primitive>
  static void stop_one(void* primitive, const std::exception_ptr& error) {
    error ? static_cast<Primitive*>(primitive)->fail(error)
          : static_cast<Primitive*>(primitive)->cancel();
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

  void tell(Watched watched) const { watched.stop(watched.primitive, stop_.error()); }

  void stop(std::exception_ptr error) noexcept {
    {
      const std::lock_guard lock(mutex_);
      if (!stop_.is_stopped()) {
        stop_.stop(std::move(error));
        for (const Watched watched : watched_) tell(watched);
      }
    }
    source_.request_stop();
  }

  void join_threads() noexcept {
    const std::lock_guard one_joiner(join_mutex_);
    std::unique_lock lock(mutex_);
    while (!threads_.empty()) {
      std::thread thread = std::move(threads_.front());
      threads_.pop_front();
      joining_ = thread.get_id();
      lock.unlock();
      thread.join();
      lock.lock();
    }
    joining_ = {};
    joined_ = true;
  }

  std::mutex mutex_;
  std::mutex join_mutex_;
  std::vector<Watched> watched_;
  std::list<std::thread> threads_;
  std::thread::id joining_;
  bool joined_ = false;
  detail::StopState stop_;
  std::stop_source source_;
};

}  // namespace penstock
