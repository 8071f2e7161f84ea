// What every Penstock call answers with.
//
// A Status reports what happens in normal running. Misuse and failures are exceptions.
// A Result<T> holds a T exactly when its status is ok. Like std::optional, it is a plain value:
// one thread uses it at a time.
#pragma once

#include "detail/language.hpp"  // first

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <memory>
#include <optional>
#include <string_view>
#include <type_traits>
#include <utility>

namespace penstock {

enum class [[nodiscard]] Status { ok, empty, full, timeout, closed, cancelled, end_of_epoch };

constexpr std::string_view to_string(Status status) noexcept {
  switch (status) {
    case Status::ok: return "ok";
    case Status::empty: return "empty";
    case Status::full: return "full";
    case Status::timeout: return "timeout";
    case Status::closed: return "closed";
    case Status::cancelled: return "cancelled";
    case Status::end_of_epoch: return "end_of_epoch";
  }
  return "unknown";
}

/// Thrown where there is no Status to return: by a range, TaskGroup::join and Batch::wait.
/// Visible, or libc++ would not catch it across a shared library built with hidden visibility.
class [[gnu::visibility("default")]] Cancelled : public std::exception {
 public:
  const char* what() const noexcept override { return "penstock: cancelled"; }
};

/// How many items a bulk call moved, and why it ended.
struct [[nodiscard]] Transfer {
  std::size_t count = 0;
  Status status = Status::ok;
};

/// Totals since construction or reset(). Blocked time is summed over threads as each wait ends.
struct Stats {
  std::uint64_t items_in = 0;
  std::uint64_t items_out = 0;
  std::chrono::nanoseconds push_blocked{};
  std::chrono::nanoseconds pop_blocked{};
};

namespace detail {
struct MoveThen {};
}  // namespace detail

template <class T>
class [[nodiscard]] Result {
 public:
  using value_type = T;

  /// No value. `why` must not be ok.
  Result(Status why) noexcept : status_(why == Status::ok ? Status::empty : why) {}

  template <class... Args>
  explicit Result(std::in_place_t, Args&&... args) : item(std::forward<Args>(args)...) {}

  // Lets a pop build its answer in the caller's frame and give up the slot only once that worked.
  template <class Then>
  Result(detail::MoveThen, T& source, Then then) : item(std::move(source)) {
    then();
  }

  Result(const Result& other)
    requires std::is_copy_constructible_v<T>
  {
    adopt(other);
  }
  Result(Result&& other) noexcept(std::is_nothrow_move_constructible_v<T>) {
    adopt(std::move(other));
  }

  // Assignment rebuilds the value, so T need not be assignable.
  Result& operator=(const Result& other)
    requires std::is_copy_constructible_v<T>
  {
    if (this != &other) *this = Result(other);
    return *this;
  }
  // NOLINTNEXTLINE(bugprone-exception-escape): only if T's move throws, and then it says so
  Result& operator=(Result&& other) noexcept(std::is_nothrow_move_constructible_v<T>) {
    if (this != &other) {
      if (has_value()) item.~T();
      adopt(std::move(other));
    }
    return *this;
  }

  ~Result() {
    if (has_value()) item.~T();
  }

  Status status() const noexcept { return status_; }
  bool has_value() const noexcept { return status_ == Status::ok; }
  explicit operator bool() const noexcept { return has_value(); }

  T& operator*() & noexcept { return item; }
  const T& operator*() const& noexcept { return item; }
  T&& operator*() && noexcept { return std::move(item); }
  T* operator->() noexcept { return std::addressof(item); }
  const T* operator->() const noexcept { return std::addressof(item); }

  /// The value, or std::bad_optional_access.
  T& value() & { return require(), item; }
  const T& value() const& { return require(), item; }
  T&& value() && { return require(), std::move(item); }

  template <class U>
  T value_or(U&& other) const& {
    return has_value() ? item : static_cast<T>(std::forward<U>(other));
  }
  template <class U>
  T value_or(U&& other) && {
    return has_value() ? std::move(item) : static_cast<T>(std::forward<U>(other));
  }

 private:
  void require() const {
    if (!has_value()) throw std::bad_optional_access();
  }

  template <class Other>
  void adopt(Other&& other) {
    status_ = Status::empty;  // what is left if T's constructor throws
    const Status status = other.status_;
    if (other.has_value()) std::construct_at(std::addressof(item), *std::forward<Other>(other));
    status_ = status;
  }

  union {
    T item;
  };
  Status status_ = Status::ok;
};

}  // namespace penstock
