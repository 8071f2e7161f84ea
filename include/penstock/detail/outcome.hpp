// A call's outcome, which is a Result or a Status.
#pragma once

#include <memory>
#include <new>

#include "../status.hpp"

namespace penstock::detail {

inline Status status_of(Status status) noexcept { return status; }
template <class T>
Status status_of(const Result<T>& result) noexcept {
  return result.status();
}

inline bool is_blocked(Status status) noexcept {
  return status == Status::empty || status == Status::full;
}

/// Replaces an outcome that holds no item. A move that threw on the way here would lose one.
template <class Outcome, class Attempt>
[[gnu::always_inline]] inline Status attempt_into(Outcome& outcome, Attempt&& attempt) {
  struct Restore {
    ~Restore() {
      if (target != nullptr) std::construct_at(target, Status::empty);
    }
    Outcome* target;
  } restore{&outcome};
  ::new (static_cast<void*>(&outcome)) Outcome(attempt());
  restore.target = nullptr;
  return status_of(outcome);
}

}  // namespace penstock::detail
