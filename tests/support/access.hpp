// Puts a primitive in the states that only contention on many cores would bring about.
#pragma once

#include <penstock/detail/system.hpp>

struct penstock::detail::TestAccess {
  /// The queue's next call that finds no run begins a session of tickets.
  template <class Queue>
  static void request_tickets(Queue& queue) noexcept {
    queue.core_.request_tickets();
  }

  template <class Queue>
  static bool uses_tickets(const Queue& queue) noexcept {
    return queue.core_.has_session();
  }
};
