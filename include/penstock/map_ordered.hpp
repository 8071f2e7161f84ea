// map_ordered: applies a function to a stream in parallel, and keeps the stream's order.
//
// Workers     One for each of `out`'s producers, spawned in the group. Each gets a copy of the
//             function, or if it cannot be copied they share it.
// Order       Results leave `out` in the order that items left `in`. An empty std::optional drops
//             its item. `out` is closed after `in`.
// Memory      A worker waits for room in `out` before it calls the function. While calls are quick
//             it takes several items at a time, never more than its share of `out`'s capacity.
// Stopping    If the function throws, or `in` or the group fails, all three fail. A cancel of `in`
//             or the group cancels `in` and `out`. A stop of `out` reaches `in` with its next item.
//             `in` and `out` must outlive the workers.
#pragma once

#include "detail/language.hpp"  // first

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <functional>
#include <iterator>
#include <memory>
#include <mutex>
#include <optional>
#include <stdexcept>
#include <stop_token>
#include <type_traits>
#include <utility>
#include <vector>

#include "connector.hpp"
#include "detail/access.hpp"
#include "detail/lock.hpp"
#include "detail/system.hpp"
#include "queue.hpp"
#include "task_group.hpp"

namespace penstock {

namespace detail {

template <class T>
inline constexpr bool is_optional = false;
template <class T>
inline constexpr bool is_optional<std::optional<T>> = true;

// What map_ordered's workers share.
template <class A, Sharing sharing, class B>
class OrderedMap {
 public:
  OrderedMap(TaskGroup& group, Queue<A, sharing>& in, Connector<B>& out) noexcept
      : group_(group), in_(in), out_(out) {}

  template <class Function>
  void work(std::size_t me, Function& function) {
    // Unlike TaskGroup::watch, this callback ends with the worker.
    const std::stop_callback on_stop(group_.stop_token(),
                                     [this] { stop(Access::error_of(group_)); });
    try {
      if (map_all(me, function) == Status::closed) return out_.close(me);
      stop(nullptr);
    } catch (...) {
      stop(std::current_exception());
      throw;
    }
  }

 private:
  // Long enough to make the lock's cost small, and short enough not to keep work from idle workers.
  static constexpr Nanos batch_time = 60'000;

  void stop(const std::exception_ptr& error) noexcept {
    Access::core(in_).stop(error);
    if (!out_.is_closed()) Access::stop(out_, error);  // closed by the user, it keeps its items
  }

  // Maps items until `in` ends. Returns closed if `in` is closed, and otherwise cancelled.
  template <class Function>
  Status map_all(std::size_t me, Function& function) {
    const std::size_t largest = out_.capacity() / out_.producers();
    std::vector<A> items;
    items.reserve(largest);
    for (std::size_t most = 1;; items.clear()) {
      const Result<std::uint64_t> first = take(items, most);
      if (!first) return first.status();
      const Nanos start = now();
      for (std::uint64_t position = *first; auto&& item : items) {
        if (out_.claim_at(me, position) != Status::ok) return Status::cancelled;
        ++position;
        if (put(me, std::invoke(function, static_cast<A&&>(item))) != Status::ok)
          return Status::cancelled;
      }
      const Nanos each = (now() - start) / static_cast<Nanos>(items.size()) + 1;
      const auto fitting = static_cast<std::size_t>(batch_time / each);
      most = std::clamp(std::min(fitting, 2 * items.size()), 1UZ, largest);
    }
  }

  // Pops up to `most` items, and returns the position of the first.
  Result<std::uint64_t> take(std::vector<A>& items, std::size_t most) {
    const std::lock_guard guard(lock_);
    // The other workers keep their share of a short queue.
    if (most > 1) most = std::min(most, in_.size() / out_.producers() + 1);
    const Transfer taken = in_.pop_many(std::back_inserter(items), most);
    if (taken.status != Status::ok) return taken.status;
    const std::uint64_t first = next_position_;
    next_position_ += taken.count;
    return Result<std::uint64_t>(std::in_place, first);
  }

  template <class Value>
  Status put(std::size_t me, Value&& value) {
    if constexpr (is_optional<std::remove_cvref_t<Value>>) {
      if (!value) return out_.skip(me);
      return out_.push(me, B(*std::forward<Value>(value)));
    } else {
      return out_.push(me, std::forward<Value>(value));
    }
  }

  TaskGroup& group_;
  Queue<A, sharing>& in_;
  Connector<B>& out_;
  YieldStats yields_;
  alignas(cache_line) std::uint64_t next_position_ = 0;  // under `lock_`
  Lock lock_{yields_, Fence::asymmetric};
};

}  // namespace detail

/// Throws std::invalid_argument unless `out` has Deal::on_demand.
template <class A, Sharing sharing, class B, std::invocable<A> Function>
void map_ordered(TaskGroup& group, Queue<A, sharing>& in, Connector<B>& out, Function function) {
  if (detail::Access::core(out).is_round_robin())
    throw std::invalid_argument("penstock: map_ordered needs a Connector with Deal::on_demand");
  group.spawn_many(
      "map", out.producers(),
      [map = std::make_shared<detail::OrderedMap<A, sharing, B>>(group, in, out),
       function = std::move(function)](std::size_t me) mutable { map->work(me, function); });
}

}  // namespace penstock
