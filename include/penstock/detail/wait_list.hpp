// WaitList: the waiters for one condition, and the protocol by which none misses its wake-up.
//
//   notifier:  make the condition true;  if (has_waiters()) wake(...);
//   waiter:    add(node);  if (the condition is false) wait for node.on_wake;  remove(node);
//
// A waiter is a node with a callback, so it need not be a thread.
//
// Each side writes and then reads what the other wrote, so one of them must see the other. There
// are two ways to get that, and `state_` says which is in force:
//
//   symmetric   Both sides do a read-modify-write on state_. If the notifier's (release) comes
//               first, the waiter's (acquire) sees the condition. If not, the notifier sees
//               `occupied`.
//   asymmetric  The notifier only loads state_, after a light fence. The next waiter pays the heavy
//               fence, and makes the list symmetric again.
//
// A list turns asymmetric after many notifications with no waiter. So a fast stream pays no fence,
// and a slow one never interrupts the process's other cores.
#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <mutex>

#include "function_ref.hpp"
#include "system.hpp"

namespace penstock::detail {

enum class Fence { plain, asymmetric };

class WaitList {
 public:
  static constexpr std::size_t all = std::numeric_limits<std::size_t>::max();

  struct Node {
    /// Runs on the notifier's thread, once the node is off the list. It may end the node's life.
    void (*on_wake)(Node&) noexcept = nullptr;
    std::uint64_t key = 0;  ///< what it waits for, in the owner's terms
    Nanos since = 0;        ///< when it began to wait

    // Written under the list's mutex. The links then belong to the Wakeups that takes the node.
    Node* previous = nullptr;
    Node* next = nullptr;
    std::uintptr_t taken_by = 0;  // the thread of that Wakeups
    bool is_listed = false;
    bool is_observer = false;
  };

  enum class Place {
    last,
    by_age,    ///< for a waiter that was woken in vain, and so is older than most
    observer,  ///< it may not use what it is woken for, so every notification wakes it as well
  };

  // Nodes taken from lists. It wakes them as it ends, so declare it before any lock's guard.
  class Wakeups {
   public:
    Wakeups() noexcept = default;
    Wakeups(const Wakeups&) = delete;
    Wakeups& operator=(const Wakeups&) = delete;
    ~Wakeups() {
      while (Node* const node = head_.next) {
        forget(*node);
        node->on_wake(*node);
      }
    }

    /// For the thread that took the node, from an earlier node's on_wake.
    static void forget(Node& node) noexcept {
      node.previous->next = node.next;
      if (node.next != nullptr) node.next->previous = node.previous;
    }

   private:
    friend WaitList;

    void append(Node& node) noexcept {
      node.taken_by = this_thread();
      node.previous = last_;
      last_->next = &node;
      last_ = &node;
    }

    Node head_;
    Node* last_ = &head_;
  };

  explicit WaitList(Fence fence) noexcept
      : may_be_asymmetric_(fence == Fence::asymmetric && has_heavy_fence()) {}

  /// Whether there may be any. Call it after making the condition true.
  [[gnu::always_inline]] bool has_waiters() noexcept {
    // Pairs with the heavy fence in add(): rules out reading neither bit here while the waiter
    // reads the condition as it was.
    light_fence();
    return (state_.load(relaxed) & (symmetric | occupied)) != 0 && is_occupied();
  }

  [[gnu::always_inline]] void notify(std::size_t most) noexcept {
    if (has_waiters()) [[unlikely]]
      wake(most);
  }

  /// The same, once `later` ends.
  void notify(std::size_t most, Wakeups& later) noexcept {
    if (has_waiters()) take(most, is_any, later);
  }

  [[gnu::noinline]] void wake(std::size_t most) noexcept { wake(most, is_any); }

  /// Wakes the first `most` waiters whose key is wanted.
  [[gnu::noinline]] void wake(std::size_t most, FunctionRef<bool(std::uint64_t)> wanted) noexcept {
    Wakeups wakeups;
    take(most, wanted, wakeups);
  }

  void add(Node& node, Place place) noexcept {
    const std::lock_guard lock(mutex_);
    node.is_observer = place == Place::observer;
    Node* next = place == Place::last ? nullptr : first_;
    while (place == Place::by_age && next != nullptr &&
           (next->is_observer || next->since <= node.since)) {
      next = next->next;
    }
    link_before(next, node);
    if (!(state_.fetch_or(occupied, acquire) & symmetric)) {
      heavy_fence();
      state_.fetch_or(symmetric, relaxed);
    }
  }

  /// False if the node is not listed. If it was added, its on_wake has then run, or is about to.
  bool remove(Node& node) noexcept {
    const std::lock_guard lock(mutex_);
    if (!node.is_listed) return false;
    unlink(node);
    return true;
  }

  /// Spares notifiers their read-modify-write, from when the list is empty until the next waiter.
  void turn_asymmetric() noexcept {
    if (may_be_asymmetric_) state_.fetch_and(occupied, relaxed);
  }

 private:
  // The bits above `symmetric` count the notifications since the list was last occupied.
  static constexpr std::uint32_t occupied = 1, symmetric = 2, tick = 4;
  // About as many plain fences as cost what one heavy fence does.
  static constexpr std::uint32_t ticks_to_asymmetric = real_or_model<std::uint32_t>(2048, 1);

  [[gnu::noinline]] bool is_occupied() noexcept {
    const std::uint32_t state = state_.fetch_add(tick, release) + tick;
    if (state & occupied) return true;
    if (state / tick >= ticks_to_asymmetric) turn_asymmetric();
    return false;
  }

  static constexpr auto is_any = [](std::uint64_t /*key*/) { return true; };

  // Observers are at the front.
  void take(std::size_t most, FunctionRef<bool(std::uint64_t)> wanted, Wakeups& wakeups) noexcept {
    const std::lock_guard lock(mutex_);
    for (Node* node = first_; node != nullptr && most != 0;) {
      Node* const next = node->next;
      if (wanted(node->key)) {
        unlink(*node);
        wakeups.append(*node);
        if (!node->is_observer) --most;
      }
      node = next;
    }
  }

  void link_before(Node* next, Node& node) noexcept {
    Node*& from_behind = next != nullptr ? next->previous : last_;
    Node*& from_ahead = from_behind != nullptr ? from_behind->next : first_;
    node.previous = from_behind;
    node.next = next;
    node.is_listed = true;
    from_behind = &node;
    from_ahead = &node;
  }

  void unlink(Node& node) noexcept {
    (node.previous != nullptr ? node.previous->next : first_) = node.next;
    (node.next != nullptr ? node.next->previous : last_) = node.previous;
    node.next = nullptr;
    node.is_listed = false;
    if (first_ == nullptr) state_.fetch_and(symmetric, relaxed);
  }

  // In the model checker the count starts just short of wrapping, so that the wrap is covered.
  Atomic<std::uint32_t> state_{symmetric - real_or_model<std::uint32_t>(0, 2 * tick)};
  const bool may_be_asymmetric_;
  Node* first_ = nullptr;
  Node* last_ = nullptr;
  Mutex mutex_;
};

}  // namespace penstock::detail
