// What every Penstock call answers with.
//
// A Status reports what happens in normal running. Misuse and failures are exceptions.
// A Result<T> holds a T exactly when its status is ok. Like std::optional, it is a plain value:
// one thread uses it at a time. It converts to and from std::expected<T, Status>.
// std::format takes a Status and a Stats, with the options of a string.
#pragma once

#include "detail/language.hpp"  // first

#include <chrono>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <expected>
#include <format>
#include <functional>
#include <memory>
#include <optional>
#include <string>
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
  std::uint64_t dropped = 0;  ///< by push_overwrite; they count among `items_out`
};

namespace detail {
struct MakeThen {};

template <class Answer>
constexpr Answer without_value(Status why) {
  if constexpr (std::constructible_from<Answer, std::unexpect_t, Status>) {
    return Answer(std::unexpect, why);
  } else {
    return Answer(why);
  }
}
}  // namespace detail

template <class T>
class [[nodiscard]] Result {
 public:
  using value_type = T;

  /// No value. `why` must not be ok.
  Result(Status why) noexcept : status_(not_ok(why)) {}

  template <class... Args>
  explicit Result(std::in_place_t, Args&&... args) : item(std::forward<Args>(args)...) {}

  template <class Expected>
    requires std::same_as<std::remove_cvref_t<Expected>, std::expected<T, Status>>
  Result(Expected&& expected) {
    if (expected) {
      std::construct_at(std::addressof(item), *std::forward<Expected>(expected));
    } else {
      status_ = not_ok(expected.error());
    }
  }

  // Lets a pop build its answer in the caller's frame and give up the slot only once that worked.
  template <class Then, class... Args>
  Result(detail::MakeThen, Then then, Args&&... args) : item(std::forward<Args>(args)...) {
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
  template <class Self>
  auto&& value(this Self&& self) {
    if (!self.has_value()) throw std::bad_optional_access();
    return *std::forward<Self>(self);
  }

  template <class U = T, class Self>
  T value_or(this Self&& self, U&& other) {
    if (self.has_value()) return *std::forward<Self>(self);
    return static_cast<T>(std::forward<U>(other));
  }

  /// function(value), or this status. The function returns a Result, a Status or a
  /// std::expected<U, Status>.
  template <class Self, class Function>
  auto and_then(this Self&& self, Function&& function) {
    using Answer =
        std::remove_cvref_t<std::invoke_result_t<Function, decltype(*std::forward<Self>(self))>>;
    if (!self.has_value()) return detail::without_value<Answer>(self.status());
    return Answer(std::invoke(std::forward<Function>(function), *std::forward<Self>(self)));
  }

  /// A Result of function(value), or of this status. Just the Status if the function is void.
  template <class Self, class Function>
  auto transform(this Self&& self, Function&& function) {
    using U =
        std::remove_cvref_t<std::invoke_result_t<Function, decltype(*std::forward<Self>(self))>>;
    if constexpr (std::is_void_v<U>) {
      if (!self.has_value()) return self.status();
      std::invoke(std::forward<Function>(function), *std::forward<Self>(self));
      return Status::ok;
    } else {
      if (!self.has_value()) return Result<U>(self.status());
      return Result<U>(std::in_place,
                       std::invoke(std::forward<Function>(function), *std::forward<Self>(self)));
    }
  }

  /// This value, or what function(status) or function() returns.
  template <class Self, class Function>
  Result or_else(this Self&& self, Function&& function) {
    if (self.has_value()) return std::forward<Self>(self);
    if constexpr (std::invocable<Function, Status>) {
      return std::invoke(std::forward<Function>(function), self.status());
    } else {
      return std::invoke(std::forward<Function>(function));
    }
  }

  operator std::expected<T, Status>() const&
    requires std::is_copy_constructible_v<T>
  {
    return and_then(as_expected);
  }
  operator std::expected<T, Status>() && { return std::move(*this).and_then(as_expected); }

 private:
  static constexpr auto as_expected = []<class U>(U&& value) {
    return std::expected<T, Status>(std::in_place, std::forward<U>(value));
  };

  static Status not_ok(Status why) noexcept { return why == Status::ok ? Status::empty : why; }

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

template <>
struct std::formatter<penstock::Status> : std::formatter<std::string_view> {
  auto format(penstock::Status status, auto& context) const {
    return std::formatter<std::string_view>::format(to_string(status), context);
  }
};

/// Such as "12 in, 10 out, pushes blocked 0.000 ms, pops blocked 1.250 ms".
template <>
struct std::formatter<penstock::Stats> : std::formatter<std::string_view> {
  // A template, so that only a program that formats one compiles std::format.
  auto format(const std::same_as<penstock::Stats> auto& stats, auto& context) const {
    using Milliseconds = std::chrono::duration<double, std::milli>;
    const std::string text =
        std::format("{} in, {} out, pushes blocked {:.3f} ms, pops blocked {:.3f} ms",
                    stats.items_in, stats.items_out, Milliseconds(stats.push_blocked).count(),
                    Milliseconds(stats.pop_blocked).count());
    return std::formatter<std::string_view>::format(text, context);
  }
};
