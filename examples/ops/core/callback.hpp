// Callback: a function that the ops keep. It may be move-only.
//
// Ops and their options are copied, so the copies of a Callback share one function.
#pragma once

#include <concepts>
#include <functional>
#include <memory>
#include <type_traits>
#include <utility>

namespace penstock::ops {

template <class Signature>
class Callback;

template <class R, class... Args>
class Callback<R(Args...)> {
 public:
  Callback() noexcept = default;
  Callback(std::nullptr_t) noexcept {}

  /// A null pointer or an empty std::function makes a null Callback.
  template <class Function>
    requires(!std::same_as<Function, Callback> && std::is_invocable_r_v<R, Function&, Args...>)
  Callback(Function function) {
    if constexpr (std::constructible_from<bool, Function&> && !std::is_empty_v<Function>) {
      if (!static_cast<bool>(function)) return;
    }
    function_ = std::make_shared<Shared>(std::move(function));
  }

  explicit operator bool() const noexcept { return function_ != nullptr; }
  bool operator==(std::nullptr_t) const noexcept { return function_ == nullptr; }

  R operator()(Args... arguments) const {
    if (!function_) throw std::bad_function_call();
    return (*function_)(std::forward<Args>(arguments)...);
  }

 private:
  using Shared = std::move_only_function<R(Args...)>;

  std::shared_ptr<Shared> function_;
};

}  // namespace penstock::ops
