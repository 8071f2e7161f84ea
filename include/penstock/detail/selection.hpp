// select's algorithm. It tries each case with a try_ call, so only one takes effect. If none can go
// ahead, it waits on all their conditions, and those tries are its test of readiness.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <tuple>
#include <type_traits>
#include <utility>

#include "../status.hpp"
#include "../wait.hpp"
#include "condition.hpp"
#include "outcome.hpp"
#include "waiter.hpp"

namespace penstock::detail {

enum class Closes { no, yes };
enum class Order { listed, random };

// `source.check()` gives the source's stop. `attempt()` gives a Result for the function, or a
// Status.
template <class Source, class Attempt, class Function, Closes closes_>
struct Case {
  using Outcome = std::invoke_result_t<const Attempt&>;
  static constexpr Closes closes = closes_;

  Source source;
  Blocker blocker;
  Attempt attempt;
  Function function;
};

template <class Source, class Attempt, class Function>
auto make_case(Source& source, Blocker blocker, Attempt attempt, Function&& function) {
  return Case<Source&, Attempt, Function, Closes::yes>{source, blocker, attempt,
                                                       std::forward<Function>(function)};
}

template <class T>
concept AnyCase = requires { std::remove_cvref_t<T>::closes == Closes::yes; };

// Inlined, it could use the state of the thread that a fiber was on before.
[[gnu::noinline]] inline std::size_t random_below(std::size_t count) noexcept {
  thread_local std::uint64_t state = 0;
  state = state * 6364136223846793005 + 1442695040888963407;
  return static_cast<std::size_t>((state >> 32) * count >> 32);
}

template <class... Cases>
class Selection {
 public:
  explicit Selection(std::size_t first, Cases&... cases) noexcept
      : cases_(cases...), outcomes_((void(cases), Status::empty)...), first_(first) {}

  /// Empty if it has to wait. On ok, call run_chosen().
  [[gnu::always_inline]] Status try_each() {
    Status status = Status::ok;
    any_of([&](auto i) {
      status = std::get<i>(cases_).source.check();
      return status != Status::ok;
    });
    if (status != Status::ok) return status;
    std::size_t closed = 0;
    const auto goes_ahead = [&](auto i) {
      status = attempt_into(std::get<i>(outcomes_), std::get<i>(cases_).attempt);
      if (status == Status::closed) ++closed;
      if (status == Status::closed || is_blocked(status)) return false;
      chosen_ = i;
      return true;
    };
    if (any_of([&](auto i) { return i >= first_ && goes_ahead(i); }) ||
        any_of([&](auto i) { return i < first_ && goes_ahead(i); })) {
      return status;
    }
    return queues != 0 && closed == queues ? Status::closed : Status::empty;
  }

  [[gnu::noinline]] Status wait_for_one(const Wait& wait) {
    auto subscriptions = std::apply(
        [](const auto&... cases) { return std::array{Subscription(cases.blocker)...}; }, cases_);
    // A notifier may have woken only this thread for an item that it leaves.
    struct PassOn {
      ~PassOn() {
        for (std::size_t i = 0; i < count; ++i) {
          if (i != chosen && subscriptions[i].was_notified) subscriptions[i].condition->notify(1);
        }
      }
      const std::array<Subscription, count>& subscriptions;
      const std::size_t& chosen;
    } const pass_on{subscriptions, chosen_};
    Status status = Status::empty;
    const Status waited = Waiter(subscriptions, wait).until([&] {
      status = try_each();
      return status != Status::empty;
    });
    return waited == Status::ok ? status : waited;
  }

  [[gnu::always_inline]] void run_chosen() {
    any_of([&](auto i) {
      if (i == chosen_) call(std::get<i>(cases_).function, std::get<i>(outcomes_));
      return i == chosen_;
    });
  }

 private:
  static constexpr std::size_t count = sizeof...(Cases);
  static constexpr std::size_t queues = ((Cases::closes == Closes::yes ? 1UZ : 0UZ) + ...);

  template <class Test>
  [[gnu::always_inline]] static bool any_of(Test test) {
    return [&]<std::size_t... i>(std::index_sequence<i...>) {
      return (test(std::integral_constant<std::size_t, i>()) || ...);
    }(std::make_index_sequence<count>());
  }

  template <class Function>
  static void call(Function& function, Status /*ok*/) {
    (void)std::invoke(function);
  }
  template <class Function, class T>
  static void call(Function& function, Result<T>& item) {
    (void)std::invoke(function, *std::move(item));
  }

  std::tuple<Cases&...> cases_;
  std::tuple<typename Cases::Outcome...> outcomes_;
  const std::size_t first_;
  std::size_t chosen_ = count;
};

/// `arguments` has the cases, and then perhaps a Wait.
template <Order order, class... Arguments>
[[gnu::always_inline]] inline Status select_among(std::tuple<Arguments&...> arguments) {
  constexpr std::size_t count = ((AnyCase<Arguments> ? 1UZ : 0UZ) + ...);
  return [&]<std::size_t... i>(std::index_sequence<i...>) {
    static_assert((AnyCase<decltype(std::get<i>(arguments))> && ...),
                  "penstock: a Wait must be select's last argument");
    Selection selection(order == Order::random ? random_below(count) : 0,
                        std::get<i>(arguments)...);
    Status status = selection.try_each();
    if (status == Status::empty) [[unlikely]] {
      if constexpr (count < sizeof...(Arguments)) {
        status = selection.wait_for_one(std::get<count>(arguments));
      } else {
        status = selection.wait_for_one({});
      }
    }
    if (status == Status::ok) selection.run_chosen();
    return status;
  }(std::make_index_sequence<count>());
}

}  // namespace penstock::detail
