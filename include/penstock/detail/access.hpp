// What select, OnReady and the awaits need of the primitives' insides.
#pragma once

#include <cstddef>
#include <cstdint>
#include <exception>
#include <type_traits>
#include <utility>

#include "../status.hpp"
#include "../wait.hpp"
#include "condition.hpp"
#include "sharing_check.hpp"
#include "system.hpp"
#include "wait_list.hpp"

namespace penstock::detail {

struct Access {
  /// Of a Queue or a Connector.
  template <class Primitive>
  static auto& core(Primitive& primitive) noexcept {
    return primitive.core_;
  }

  template <class DataQueue>
  static auto& pool(DataQueue& queue) noexcept {
    return *queue.pool_;
  }

  template <class Queue>
  static void close(Queue& queue, WaitList::Wakeups& wakeups) noexcept {
    queue.core_.close(wakeups);
  }

  /// Cancels it if `error` is null, and otherwise fails it.
  template <class Connector>
  static void stop(Connector& connector, const std::exception_ptr& error) noexcept {
    connector.stop(error);
  }

  /// Of a group that has stopped. Null if it was cancelled.
  template <class TaskGroup>
  static std::exception_ptr error_of(const TaskGroup& group) noexcept {
    return group.watched_->error();
  }

  template <class Queue, class Item>
  [[gnu::always_inline]] static Status try_emplace(Queue& queue, Item&& item) {
    return queue.put(Queue::Blocking::no, {}, std::forward<Item>(item));
  }

  // A Queue's try_pop in two steps, so that the item is moved once, straight into its result.
  template <class Queue>
  class TryPop {
   public:
    [[gnu::always_inline]] explicit TryPop(Queue& queue)
        : queue_(queue),
          check_(queue.pop_end()),
          entry_(queue.core_.enter(queue.pop_end(), Queue::Blocking::no, {})) {}

    [[gnu::always_inline]] ~TryPop() = default;  // as SharingCheck needs

    /// On ok, into() must follow.
    Status status() const noexcept { return entry_.status; }

    template <class Made, class... Leading>
    Result<Made> into(Leading... leading) {
      return queue_.template take_entered<Made>(entry_.cell, leading...);
    }

   private:
    Queue& queue_;
    SharingCheck<std::remove_reference_t<decltype(queue_.pop_end())>> check_;
    decltype(queue_.core_.enter(queue_.pop_end(), Queue::Blocking::no, {})) entry_;
  };

  /// Whether a pop would say closed.
  template <class Queue>
  static bool is_drained(Queue& queue) noexcept {
    return queue.is_closed() && queue.empty() && !queue.core_.is_stopped();
  }

  // A WaitPost releases a waiter that has begun, however soon it is cleared again.
  template <class WaitPost>
  class Post {
   public:
    explicit Post(WaitPost& post) noexcept : post_(&post), phase_(post.phase_.load(acquire)) {}

    Blocker blocker() const noexcept { return {&post_->released_}; }
    bool has_released() const noexcept { return post_->has_released(phase_); }
    Status check() const { return post_->stop_.check(); }
    Status wait(const Wait& limit) const { return post_->wait_slowly(phase_, limit); }

   private:
    WaitPost* post_;
    std::uint64_t phase_;
  };
};

}  // namespace penstock::detail
