// The ways to stop, on every call that can block.
#include <barrier>
#include <ctime>
#include <list>
#include <memory>
#include <penstock/penstock.hpp>
#include <stop_token>

#include "lib/blocked_calls.hpp"
#include "support/check.hpp"
#include "support/items.hpp"
#include "support/threads.hpp"

namespace penstock::test {
namespace {

TEST_CASE("a blocked call") {
  const BlockedCallKind& kind =
      blocked_calls()[GENERATE(range<std::size_t>(0, blocked_calls().size()))];
  INFO(kind.name);
  const BlockedCall it = kind.make();
  std::stop_source source;

  SECTION("sleeps until it can go on, and its time is counted") {
    Call call([&] { return it.call(std::chrono::hours::max()); });
    CHECK(call.blocks());
    it.unblock();
    CHECK(call.get() == Status::ok);
    CHECK((kind.pushes ? it.stats().push_blocked : it.stats().pop_blocked) > 0ns);
  }
  SECTION("times out, and never early") {
    CHECK(it.call(-1s) == Status::timeout);
    CHECK(it.call(0s) == Status::timeout);
    const auto start = Wait::Clock::now();
    CHECK(it.call(2ms) == Status::timeout);
    CHECK(Wait::Clock::now() >= start + 2ms);
    CHECK(it.call({source.get_token(), start + 5ms}) == Status::timeout);
    CHECK(Wait::Clock::now() >= start + 5ms);
  }
  SECTION("is ended by its stop token, which leaves the primitive as it was") {
    Call call([&] { return it.call({source.get_token(), 1h}); });
    CHECK(call.blocks());
    source.request_stop();
    CHECK(call.get() == Status::cancelled);
    CHECK(it.call(source.get_token()) == Status::cancelled);
    CHECK(it.call(0s) == Status::timeout);
  }
  SECTION("ignores an expired Wait if it need not block") {
    source.request_stop();
    it.unblock();
    CHECK(it.call({source.get_token(), -1h}) == Status::ok);
  }
  SECTION("is ended by cancel, which a later fail does not change") {
    Call call([&] { return it.call({}); });
    CHECK(call.blocks());
    it.cancel();
    CHECK(call.get() == Status::cancelled);
    it.fail(boom());
    CHECK(it.call({}) == Status::cancelled);
  }
  SECTION("is ended by fail, which a later fail or cancel does not change") {
    Call call([&] { return it.call({}); });
    CHECK(call.blocks());
    CHECK_THROWS_AS(it.fail(nullptr), std::invalid_argument);
    const std::exception_ptr error = boom("first");
    it.fail(error);
    CHECK_THROWS_AS(call.get(), Boom);
    it.fail(boom("second"));
    it.cancel();
    CHECK_THROWS_WITH(it.call({}), "first");
  }
  SECTION("is cancelled even if it could go on") {
    it.unblock();
    it.cancel();
    CHECK(it.call({}) == Status::cancelled);
  }
  if (it.close) {
    SECTION("is ended by close, which cancel overrides") {
      Call call([&] { return it.call({}); });
      CHECK(call.blocks());
      it.close();
      CHECK(call.get() == Status::closed);
      CHECK(it.call({}) == Status::closed);
      it.cancel();
      CHECK(it.call({}) == Status::cancelled);
    }
  }
}

// Runs a function as it is destroyed, unless it was moved from.
using Witness = std::shared_ptr<void>;
Witness witness(std::function<void()> at_end) {
  return {nullptr, [at_end = std::move(at_end)](void*) { at_end(); }};
}

TEST_CASE("stopping destroys the items inside, once and under no lock") {
  const bool fails = GENERATE(false, true);
  Queue<Witness> queue(3);
  Queue<Witness, Sharing::spsc> unshared(1);
  QueueList<Witness> list(2, 1);
  Connector<Witness> connector(2, 1, 2);
  DataQueue<Witness> batches(2);
  TaskGroup group;
  group.watch(queue, unshared, list, connector, batches);

  int destroyed = 0;
  const auto item = [&] {
    return witness([&] {
      ++destroyed;
      group.cancel();
      queue.close();
      unshared.close();
      list.close();
      connector.close();
      batches.close();
    });
  };
  for (int lap = 0; lap < 10; ++lap) REQUIRE((queue.push({}) == Status::ok && queue.pop()));
  for (const Status status :
       {queue.push(item()), queue.push(item()), unshared.push(item()), list[1].push(item()),
        connector.push(0, {}), connector.push(0, item()), connector.push(1, item()),
        batches.push(item(), {})}) {
    REQUIRE(status == Status::ok);
  }
  REQUIRE(connector.pop(0));

  fails ? group.fail(boom()) : group.cancel();
  CHECK(destroyed == 7);
  CHECK((queue.empty() && list[1].empty() && connector.empty() && batches.empty()));
  queue.reset();
  connector.reset();
  CHECK(destroyed == 7);
}

TEST_CASE("stopping races with waiting, and nothing hangs") {
  const BlockedCallKind& kind =
      blocked_calls()[GENERATE(range<std::size_t>(0, blocked_calls().size()))];
  INFO(kind.name);
  constexpr int races = 1'000;  // for each of some twenty calls
  BlockedCall it;
  std::stop_source source;
  std::barrier step(2);
  int right = 0;
  together(2, [&](std::size_t me) {
    for (int race = 0; race < races; ++race) {
      if (me == 0) {
        it = kind.make();
        source = {};
      }
      step.arrive_and_wait();
      const int way = race % 8;
      const bool closes = way >= 3 && it.close;
      if (me == 0) {
        right += it.call(source.get_token()) == (closes     ? Status::closed
                                                 : way == 0 ? Status::ok
                                                            : Status::cancelled)
                     ? 1
                     : 0;
      } else {
        // Sweeps the moments at which the other spins, yields and goes to sleep.
        for (const auto end = Wait::Clock::now() + race % 61 * 1us; Wait::Clock::now() < end;) {
        }
        closes     ? it.close()
        : way == 0 ? it.unblock()
        : way == 1 ? void(source.request_stop())
                   : it.cancel();
      }
      step.arrive_and_wait();
    }
  });
  CHECK(right == races);
}

TEST_CASE("a second of waiting costs no measurable CPU") {
  const auto& kinds = blocked_calls();
  std::vector<double> seconds(kinds.size());
  together(kinds.size(), [&](std::size_t i) {
    const auto thread_time = [] {
      timespec time{};
      clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
      return static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_nsec) / 1e9;
    };
    const BlockedCall it = kinds[i].make();
    const double start = thread_time();
    expect(it.call(1s) == Status::timeout, "it times out");
    seconds[i] = thread_time() - start;
  });
  for (std::size_t i = 0; i < kinds.size(); ++i) {
    INFO(kinds[i].name);
    CHECK(seconds[i] < 0.02);
  }
}

}  // namespace
}  // namespace penstock::test
