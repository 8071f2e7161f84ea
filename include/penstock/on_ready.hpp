// OnReady: runs a function once, when a try_ call on a queue may answer other than empty or full.
//
//   OnReady note(readable(queue), f);    OnReady note(writable(queue), f);
//
// f           It runs in the constructor if that is so already, and otherwise inside the call that
//             makes it so, on that call's thread and under no lock. It must not throw. Another
//             thread may get there first, so it is a reason to try and no promise.
// Sharing     It takes no wake-up away from a thread or coroutine that waits on the same queue.
// Lifetime    It ends as a std::stop_callback does: afterwards f is not running, and never will. f
//             itself may destroy it, or any other. The queue must outlive it.
#pragma once

#include "detail/language.hpp"  // first

#include <concepts>
#include <functional>
#include <utility>

#include "detail/access.hpp"
#include "detail/condition.hpp"
#include "detail/parker.hpp"
#include "detail/system.hpp"
#include "queue.hpp"

namespace penstock {

template <class T, class Backend>
class DataQueue;

/// One end of a queue, as readable() and writable() give it.
class Readiness {
 public:
  Readiness(detail::Condition& condition, void* object, bool (*test)(void*) noexcept) noexcept
      : condition_(&condition), object_(object), test_(test) {}

  /// Whether a try_ call may answer other than empty or full.
  bool may_go_on() const noexcept { return test_(object_); }

 private:
  template <std::invocable>
  friend class OnReady;

  detail::Condition* condition_;
  void* object_;
  bool (*test_)(void*) noexcept;
};

template <class T, Sharing sharing>
Readiness readable(Queue<T, sharing>& queue) noexcept {
  return {detail::Access::core(queue).ring.out.ready, &queue, [](void* object) noexcept {
            auto& core = detail::Access::core(*static_cast<Queue<T, sharing>*>(object));
            return core.may_go_on(core.ring.out);
          }};
}

template <class T, Sharing sharing>
Readiness writable(Queue<T, sharing>& queue) noexcept {
  return {detail::Access::core(queue).ring.in.ready, &queue, [](void* object) noexcept {
            auto& core = detail::Access::core(*static_cast<Queue<T, sharing>*>(object));
            return core.may_go_on(core.ring.in);
          }};
}

template <class T, class Backend>
Readiness readable(DataQueue<T, Backend>& queue) noexcept {
  return {detail::Access::pool(queue).batches(), &queue, [](void* object) noexcept {
            return detail::Access::pool(*static_cast<DataQueue<T, Backend>*>(object)).may_pop();
          }};
}

template <std::invocable Function = std::function<void()>>
class OnReady : detail::WaitList::Node {
 public:
  OnReady(Readiness readiness, Function function)
      : Node{&run_when_woken}, list_(*readiness.condition_), function_(std::move(function)) {
    if (!readiness.may_go_on()) {
      list_.add(*this, detail::WaitList::Place::observer);
      if (!readiness.may_go_on() || !list_.remove(*this)) return;
    }
    taken_by = detail::this_thread();
    run();
  }
  OnReady(const OnReady&) = delete;
  OnReady& operator=(const OnReady&) = delete;

  ~OnReady() {
    const bool has_run = has_run_.load(detail::relaxed);
    if (!has_run && list_.remove(*this)) return;
    if (has_run || taken_by != detail::this_thread()) {
      returned_.park(detail::never);
      return;
    }
    // This thread runs the wake-ups: the caller is this OnReady's function, or an earlier
    // one.
    if (is_destroyed_ != nullptr) {
      *is_destroyed_ = true;
    } else {
      detail::WaitList::Wakeups::forget(*this);
    }
  }

 private:
  static void run_when_woken(Node& node) noexcept { static_cast<OnReady&>(node).run(); }

  // NOLINTNEXTLINE(bugprone-exception-escape): as in a std::stop_callback, a throw terminates
  void run() noexcept {
    bool is_destroyed = false;
    point_to(&is_destroyed);
    (void)std::invoke(Function(std::move(function_)));
    if (is_destroyed) return;
    point_to(nullptr);
    has_run_.store(true, detail::relaxed);
    returned_.unpark();
  }

  // Inlined, GCC would warn that a destroyed object keeps the address.
  [[gnu::noinline]] void point_to(bool* flag) noexcept { is_destroyed_ = flag; }

  detail::WaitList& list_;
  Function function_;
  bool* is_destroyed_ = nullptr;  // while the function runs, on its thread's stack
  detail::Atomic<bool> has_run_{false};
  detail::Parker returned_;
};

}  // namespace penstock
