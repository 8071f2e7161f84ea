// Seeded random calls, one at a time, must end as they do on the reference.
#include "lib/reference.hpp"

#include <list>
#include <numeric>
#include <penstock/penstock.hpp>

#include "support/check.hpp"

namespace penstock::test {
namespace {

constexpr unsigned seeds = 300;
constexpr int calls = 300;

#define SAME(real, reference) REQUIRE(outcome_of([&]() -> Outcome { return real; }) == (reference))

template <class Q>
void push_some(Q& real, ReferenceQueue& reference, int first, std::size_t count) {
  std::vector<int> items(count);
  std::iota(items.begin(), items.end(), first);
  Outcome last = reference.stop.value_or(Status::ok);
  std::size_t pushed = 0;
  while (pushed < count && (last = reference.push(items[pushed])).is_ok()) ++pushed;
  Transfer done;
  SAME((done = real.push_many(items.begin(), items.end(), 0s)).status, last);
  REQUIRE(done.count == pushed);
}

template <class Q>
void pop_some(Q& real, ReferenceQueue& reference, std::size_t most) {
  std::vector<int> expected;
  Outcome last;
  while (expected.size() < most && (last = reference.pop()).is_ok())
    expected.push_back(static_cast<int>(last.value));
  std::vector<int> got;
  SAME(real.pop_many(std::back_inserter(got), most, 0s).status,
       expected.empty() ? last : Status::ok);
  REQUIRE(got == expected);
}

TEMPLATE_TEST_CASE_SIG("a Queue acts as its reference", "[reference]", ((Sharing sharing), sharing),
                       Sharing::mpmc, Sharing::mpsc, Sharing::spmc, Sharing::spsc) {
  for (unsigned seed = 0; seed < seeds; ++seed) {
    std::mt19937 random(seed);
    const std::size_t most = 1 + random() % 40;
    const std::size_t capacity = 1 + random() % most;
    Queue<int, sharing> real(capacity, most);
    ReferenceQueue reference(capacity);
    for (int call = 0; call < calls; ++call) {
      CAPTURE(seed, call);
      may_stop(random, real, reference);
      const auto dice = random() % 100;
      if (dice < 35) {
        SAME(dice % 2 == 0 ? real.try_push(call) : real.push(call, 0s), reference.push(call));
      } else if (dice < 70) {
        SAME(dice % 2 == 0 ? real.try_pop() : real.pop(0s), reference.pop());
      } else if (dice < 80) {
        push_some(real, reference, 100 * call, random() % 50);
      } else if (dice < 90) {
        pop_some(real, reference, 1 + random() % 50);
      } else if (dice < 97) {
        real.set_capacity(reference.capacity = 1 + random() % most);
      } else if (dice < 98) {
        real.close(), reference.closed = true;
      } else {
        real.reset(), reference = ReferenceQueue(capacity);
      }
      REQUIRE(std::tuple(real.size(), real.capacity(), real.is_closed()) ==
              std::tuple(reference.stop ? 0 : reference.items.size(), reference.capacity,
                         reference.closed));
    }
  }
}

TEST_CASE("a Connector acts as its reference", "[reference]") {
  for (unsigned seed = 0; seed < 2 * seeds; ++seed) {
    std::mt19937 random(seed);
    const std::size_t producers = 1 + random() % 4;
    const std::size_t consumers = 1 + random() % 3;
    const bool on_demand = seed % 2 == 0;
    Connector<int> real(producers, consumers, calls,
                        on_demand ? Deal::on_demand : Deal::round_robin);
    ReferenceConnector reference(producers, consumers, on_demand);
    for (int call = 0; call < calls; ++call) {
      CAPTURE(seed, call);
      may_stop(random, real, reference);
      const std::size_t p = random() % producers;
      const std::size_t c = random() % consumers;
      const auto dice = random() % 200;
      if (dice < 50) {
        SAME(real.claim(p, 0s), reference.claim(p));
      } else if (dice < 100) {
        SAME(real.push(p, call, 0s), reference.fill(p, call));
      } else if (dice < 115) {
        SAME(real.skip(p, 0s), reference.fill(p, std::nullopt));
      } else if (dice < 130 && reference.consumers_are_level()) {
        SAME(real.end_epoch(p, 0s), reference.end_epoch(p));
      } else if (dice < 196) {
        SAME(real.pop(c, 0s), reference.pop(c));
      } else if (dice < 199) {
        real.close(p), reference.close(p);
      } else {
        real.reset(), reference = ReferenceConnector(producers, consumers, on_demand);
      }
    }
  }
}

TEST_CASE("a WaitPost acts as its reference", "[reference]") {
  std::mt19937 random(1);
  WaitPost real;
  ReferenceStop reference;
  bool is_set = false;
  for (int call = 0; call < 30 * calls; ++call) {
    CAPTURE(call);
    may_stop(random, real, reference);
    const auto dice = random() % 50;
    if (dice < 15) real.set(), is_set = true;
    if (dice > 34) real.clear(), is_set = false;
    if (dice == 20) real.reset(), reference = {}, is_set = false;
    REQUIRE(real.is_set() == is_set);
    SAME(real.wait(0s), reference.stop.value_or(is_set ? Status::ok : Status::timeout));
  }
}

// A slot is a queue's item that cannot be popped until it is committed.
TEST_CASE("a DataQueue acts as its reference", "[reference]") {
  for (unsigned seed = 0; seed < seeds; ++seed) {
    std::mt19937 random(seed);
    const std::size_t capacity = 1 + random() % 6;
    DataQueue<int> real(capacity);
    ReferenceQueue reference(capacity);
    std::map<int, DataQueue<int>::Slot> slots;
    std::list<DataQueue<int>::Batch> held;
    for (int call = 0; call < calls; ++call) {
      CAPTURE(seed, call);
      may_stop(random, real, reference);
      const auto dice = random() % 200;
      if (dice < 60) {
        const auto reserve = [&] {
          auto slot = real.reserve({sizeof(int) * (1 + random() % 200)}, 0s);
          if (!slot) return slot.status();
          std::ranges::fill(slots.emplace(call, *std::move(slot)).first->second.host<int>(0), call);
          return Status::ok;
        };
        SAME(reserve(), reference.push(call));
      } else if (dice < 120 && !slots.empty()) {
        const auto one = std::next(slots.begin(), static_cast<long>(random() % slots.size()));
        if (dice < 110) SAME(one->second.commit(one->first), reference.stop.value_or(Status::ok));
        if (dice >= 110 || reference.stop) std::erase(reference.items, one->first);
        slots.erase(one);
      } else if (dice < 175) {
        const auto pop = [&]() -> Outcome {
          auto batch = real.pop(0s);
          return batch ? Outcome(Status::ok, held.emplace_back(*std::move(batch)).info())
                       : batch.status();
        };
        const bool is_hidden = !reference.items.empty() && slots.contains(reference.items.front());
        SAME(pop(), is_hidden ? reference.stop.value_or(Status::timeout) : reference.pop());
      } else if (dice < 199 && !held.empty()) {
        const std::span<int> data = held.front().device<int>(0);
        REQUIRE(std::ranges::count(data, held.front().info()) == std::ssize(data));
        held.pop_front();
      } else if (dice == 199) {
        real.close(), reference.closed = true;
      }
      REQUIRE(real.size() == (reference.stop ? slots.size() : reference.items.size()));
    }
  }
}

}  // namespace
}  // namespace penstock::test
