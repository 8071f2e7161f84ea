// The checker must pass what is right, and find each kind of fault.
#include <optional>

#include "scenario.hpp"

namespace penstock::model::checker_scenarios {
namespace {

using detail::acquire;
using detail::Atomic;
using detail::relaxed;
using detail::release;

template <std::memory_order storing, std::memory_order loading, bool stores_again = false>
void message() {
  int data = 0;
  Atomic<int> flag{0};
  together([&] { expect(flag.load(loading) == 0 || data == 1, "the data came with the flag"); },
           [&] {
             data = 1;
             flag.store(1, storing);
             if (stores_again) flag.store(2, relaxed);
           });
}

void none() {}
void light() { checker::light_fence({}); }
void heavy() { checker::heavy_fence({}); }

void futex_calls() {
  const Atomic<std::uint32_t> word{0};
  detail::futex_wake(&word);
  detail::futex_wait(word, 0, 1);
}

template <void (*first_fence)(), void (*second_fence)()>
void store_then_load() {
  Atomic<int> x{0};
  Atomic<int> y{0};
  int x_seen = 0;
  int y_seen = 0;
  together(
      [&] {
        x.store(1, release);
        first_fence();
        y_seen = y.load(acquire);
      },
      [&] {
        y.store(1, release);
        second_fence();
        x_seen = x.load(acquire);
      });
  expect(x_seen + y_seen != 0, "one sees the other's store");
}

void lost_wake_up() {
  const Atomic<std::uint32_t> word{0};
  together([&] { detail::futex_wait(word, 0, 0); }, [&] { detail::futex_wake(&word); });
}

void trusts_a_wake_up() {
  Atomic<std::uint32_t> word{0};
  together(
      [&] {
        detail::futex_wait(word, 0, 0);
        expect(word.fetch_or(0, acquire) == 1, "it woke for a reason");
      },
      [&] {
        word.store(1, release);
        detail::futex_wake(&word);
      });
}

void destroys_too_soon() {
  std::optional<Atomic<int>> flag(std::in_place, 0);
  Atomic<int>& same = *flag;
  together(
      [&] {
        if (same.load(acquire) == 1) flag.reset();
      },
      [&] {
        same.store(1, release);
        (void)same.load(relaxed);
      });
}

const Add added("checker",
                {
                    {"release and acquire", 2, message<release, acquire>},
                    {"no release", 2, message<relaxed, acquire>, true},
                    {"no acquire", 2, message<release, relaxed>, true},
                    {"a relaxed store ends the release", 2, message<release, acquire, true>, true},
                    {"light and heavy fence", 2, store_then_load<light, heavy>},
                    {"two light fences", 2, store_then_load<light, light>, true},
                    {"a heavy fence alone", 2, store_then_load<none, heavy>, true},
                    {"a futex is no fence", 2, store_then_load<futex_calls, futex_calls>, true},
                    {"a lost wake-up", 2, lost_wake_up, true},
                    {"a spurious wake-up", 2, trusts_a_wake_up, true},
                    {"use after destruction", 2, destroys_too_soon, true},
                });

}  // namespace
}  // namespace penstock::model::checker_scenarios
