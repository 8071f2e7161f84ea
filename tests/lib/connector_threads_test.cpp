// Connector's contract, with threads racing.
#include <barrier>
#include <penstock/penstock.hpp>
#include <random>

#include "support/check.hpp"
#include "support/threads.hpp"

namespace penstock::test {
namespace {

constexpr std::int64_t marker = -1;
using Log = std::vector<std::int64_t>;

enum class Numbering { round_robin, claim, claim_at };

// A run decided by its seed. In round robin, each producer's epoch has a length of its own.
struct Plan {
  explicit Plan(unsigned seed) {
    std::mt19937 random(seed);
    numbering = static_cast<Numbering>(seed % 3);
    producers = 1 + random() % 6;
    consumers = 1 + random() % 5;
    capacity = 1 + random() % (seed % 2 == 0 ? 2 : 40);
    skip_every = 1 + random() % 6;
    lengths.resize(1 + random() % 12);
    for (auto& epoch : lengths) {
      const auto length = [&] { return random() % 4 == 0 ? random() % 3 : random() % 300; };
      epoch.assign(producers, length());
      if (numbering == Numbering::round_robin) std::ranges::generate(epoch, length);
    }
  }

  bool skips(std::uint64_t position) const {
    return skip_every > 1 && position * position % 7 % skip_every == 1;
  }

  std::vector<Log> expected() const {
    std::vector<Log> logs(consumers);
    for (const auto& epoch : lengths) {
      std::size_t turn = 0;
      for (std::uint64_t position = 0; position < 300; ++position) {
        if (position >= epoch[position % producers] || skips(position)) continue;
        logs[turn++ % consumers].push_back(static_cast<std::int64_t>(position));
      }
      for (Log& log : logs) log.push_back(marker);
    }
    return logs;
  }

  Numbering numbering;
  std::size_t producers, consumers, capacity, skip_every;
  std::vector<std::vector<std::uint64_t>> lengths;
};

void produce(const Plan& plan, Connector<std::int64_t>& out, std::size_t me,
             std::span<std::atomic<std::uint64_t>> numbers) {
  for (std::size_t epoch = 0; epoch < plan.lengths.size(); ++epoch) {
    for (;;) {
      const std::uint64_t position =
          plan.numbering == Numbering::claim_at ? numbers[epoch]++ : out.claim(me).value();
      if (position >= plan.lengths[epoch][me]) break;
      if (plan.numbering == Numbering::claim_at)
        expect(out.claim_at(me, position) == Status::ok, "it claims");
      if (position % 97 == me) std::this_thread::sleep_for(100us);
      expect(
          (plan.skips(position) ? out.skip(me)
                                : out.push(me, static_cast<std::int64_t>(position))) == Status::ok,
          "it fills");
    }
    expect(out.end_epoch(me) == Status::ok, "it ends the epoch");
  }
  out.close(me);
}

Log consume(Connector<std::int64_t>& in, std::size_t me) {
  for (Log log;;) {
    const auto item = in.pop(me);
    if (item.status() == Status::closed) return log;
    log.push_back(item.value_or(marker));
  }
}

TEST_CASE("a Connector's order does not depend on timing") {
  const auto seed = GENERATE(range(0U, 150U));
  const Plan plan(seed);
  CAPTURE(seed);
  Connector<std::int64_t> connector(
      plan.producers, plan.consumers, plan.capacity,
      plan.numbering == Numbering::round_robin ? Deal::round_robin : Deal::on_demand);
  std::vector<std::atomic<std::uint64_t>> numbers(plan.lengths.size());
  std::vector<Log> logs(plan.consumers);
  together(plan.producers + plan.consumers, [&](std::size_t id) {
    if (id < plan.consumers) {
      logs[id] = consume(connector, id);
    } else {
      produce(plan, connector, id - plan.consumers, numbers);
    }
  });
  CHECK(logs == plan.expected());
}

TEST_CASE("workers between two Connectors keep the order, whatever was skipped") {
  const auto capacity = GENERATE(as<std::size_t>(), 1, 16);
  constexpr std::size_t workers = 5;
  Connector<std::int64_t> first(1, workers, capacity);
  Connector<std::int64_t> second(workers, 1, capacity);
  Log expected;
  TaskGroup group;
  group.watch(first, second);
  group.spawn("source", [&] {
    for (int epoch = 0; epoch < 3; ++epoch) {
      for (std::int64_t i = 0; i < 1'000 + epoch; ++i) {
        (void)(i % 3 == 0 ? first.skip(0) : first.push(0, i));
        if (i % 3 != 0 && i % 7 != 0) expected.push_back(i);
      }
      (void)first.end_epoch(0);
      expected.push_back(marker);
    }
    first.close();
  });
  for (std::size_t me = 0; me < workers; ++me) {
    group.spawn("worker", [&, me] {
      for (;;) {
        auto epoch = first.consumer(me);
        for (const std::int64_t item : epoch)
          (void)(item % 7 == 0 ? second.skip(me) : second.push(me, item));
        if (epoch.status() == Status::closed) return second.close(me);
        (void)second.end_epoch(me);
      }
    });
  }
  const Log seen = consume(second, 0);
  group.join();
  CHECK(seen == expected);
}

TEST_CASE("whoever closes a Connector, the items popped are the pushes that said ok") {
  constexpr std::size_t producers = 3;
  Connector<int> connector(producers, 1, 4, GENERATE(Deal::round_robin, Deal::on_demand));
  std::atomic<int> balance = 0;
  int unbalanced = 0;
  std::barrier step(producers + 1, [&]() noexcept {
    unbalanced += balance.exchange(0) != 0 ? 1 : 0;
    connector.reset();
  });
  together(producers + 1, [&](std::size_t id) {
    for (int race = 0; race < 2'000; ++race) {
      if (id < producers) {
        while (connector.claim(id) && connector.push(id, 1) == Status::ok) ++balance;
      } else {
        for (int popped = 0; const int item : connector.consumer(0)) {
          balance -= item;
          if (popped++ == race % 23) connector.close();
        }
      }
      step.arrive_and_wait();
    }
  });
  CHECK(unbalanced == 0);
}

TEST_CASE("a consumer does not wait for another's pop") {
  Connector<int> connector(1, 2, 4);
  Call second([&] { return *connector.pop(1); });
  REQUIRE(second.blocks());
  REQUIRE(connector.push(0, 10) == Status::ok);
  REQUIRE(connector.push(0, 11) == Status::ok);
  CHECK(second.get() == 11);
}

}  // namespace
}  // namespace penstock::test
