// map_ordered, and the calls of TaskGroup and Queue that streams need.
#include <barrier>
#include <deque>
#include <memory>
#include <numeric>
#include <penstock/penstock.hpp>

#include "support/access.hpp"
#include "support/check.hpp"
#include "support/items.hpp"
#include "support/threads.hpp"

namespace penstock::test {
namespace {

TEST_CASE("map_ordered keeps the order, and drops what is empty") {
  const auto workers = GENERATE(as<std::size_t>(), 1, 3, 9);
  const auto capacity = GENERATE(as<std::size_t>(), 1, 32);
  Queue<std::unique_ptr<int>> in(100);
  Connector<int> out(workers, 1, capacity, Deal::on_demand);
  std::vector<int> wanted;
  TaskGroup group;
  map_ordered(group, in, out, [](std::unique_ptr<int> item) {
    if (*item % 500 == 0) std::this_thread::sleep_for(200us);
    return *item % 3 == 0 ? std::nullopt : std::optional(-*item);
  });
  group.spawn("source", [&] {
    for (int i = 0; i < 5'000; ++i) {
      (void)in.push(std::make_unique<int>(i));
      if (i % 3 != 0) wanted.push_back(-i);
    }
    in.close();
  });
  std::vector<int> got;
  for (const int item : out.consumer(0)) got.push_back(item);
  group.join();
  CHECK(got == wanted);
}

TEST_CASE("map_ordered's workers run at once, and no further ahead than there is room") {
  Queue<int> in(100);
  Connector<int> out(3, 1, 2, Deal::on_demand);
  std::barrier all_three(3);
  std::atomic<int> calls = 0;
  for (int i = 0; i < 100; ++i) REQUIRE(in.push(i) == Status::ok);
  TaskGroup group;
  map_ordered(group, in, out, [&](int item) {
    if (++calls <= 3) all_three.arrive_and_wait();
    return item;
  });
  await([&] { return out.size() == out.capacity(); });
  CHECK(group.join(5ms) == Status::timeout);
  CHECK(calls == 6);
}

TEST_CASE("a stop on any side of map_ordered reaches the others, and never looks like the end") {
  Queue<int> in(4);
  Connector<int> out(2, 1, 1, Deal::on_demand);
  TaskGroup group;
  map_ordered(group, in, out, [](int item) { return item == 13 ? throw Boom() : item; });
  const auto has_failed = [&] {
    CHECK_THROWS_AS(out.pop(0), Boom);
    CHECK_THROWS_AS(group.join(), Boom);
    CHECK_THROWS_AS(in.push(1), Boom);
  };
  const auto is_cancelled = [&] {
    CHECK(out.pop(0).status() == Status::cancelled);
    (void)group.join(1h);
    CHECK(in.push(1) == Status::cancelled);
  };
  SECTION("the function throws") { (void)in.push(13), has_failed(); }
  SECTION("the input fails") { in.fail(boom()), has_failed(); }
  SECTION("the group fails") { group.fail(boom()), has_failed(); }
  SECTION("the input is cancelled") { in.cancel(), is_cancelled(); }
  SECTION("the group is cancelled") { group.cancel(), is_cancelled(); }
  SECTION("the output is cancelled") { out.cancel(), (void)in.push(1), is_cancelled(); }
}

TEST_CASE("closing map_ordered's output keeps its results, and releases the input") {
  Queue<bool> in(4);
  Connector<bool> out(2, 1, 1, Deal::on_demand);
  TaskGroup group;
  map_ordered(group, in, out, std::logical_not());
  REQUIRE(in.push(false) == Status::ok);
  await([&] { return out.size() == 1; });
  out.close();
  REQUIRE(in.push(true) == Status::ok);
  group.join();
  CHECK(in.push(true) == Status::cancelled);
  CHECK(out.pop(0).value());
}

TEST_CASE("map_ordered refuses a round-robin Connector") {
  Queue<int> in(1);
  Connector<int> out(1, 1, 1);
  TaskGroup group;
  CHECK_THROWS_WITH(map_ordered(group, in, out, std::identity()), ContainsSubstring("on_demand"));
}

TEST_CASE("spawn_many runs `then` once, and only after every task has succeeded") {
  std::atomic<std::size_t> sum = 0;
  std::vector<std::size_t> seen;
  const auto then = [&] { seen.push_back(sum); };
  TaskGroup group;
  SECTION("they succeed") {
    group.spawn_many(
        "add", 4, [&, own = 1UZ](std::size_t index) mutable { sum += index * own++; }, then);
    CHECK(group.join(1h) == Status::ok);
    group.spawn_many(
        "shared", 2, [&, box = std::make_unique<std::size_t>(5)](std::size_t) { sum += *box; },
        then);
    group.join();
    CHECK(seen == std::vector{6UZ, 16UZ});
    CHECK_THROWS_AS(group.spawn_many("none", 0, [](std::size_t) {}), std::invalid_argument);
  }
  SECTION("one throws") {
    group.spawn_many(
        "add", 4, [](std::size_t index) { return index == 2 ? throw Boom() : 0; }, then);
    CHECK_THROWS_AS(group.join(1h), Boom);
    CHECK(seen.empty());
  }
  SECTION("they are cancelled") {
    WaitPost never;
    group.spawn_many(
        "wait", 2, [&](std::size_t, const std::stop_token& stop) { return never.wait(stop); },
        then);
    CHECK(group.join(1ms) == Status::timeout);
    group.cancel();
    CHECK(group.join(1h) == Status::cancelled);
    CHECK(seen.empty());
  }
}

TEST_CASE("pop_batch waits for one item, and lingers for the rest") {
  Queue<int> queue(8);
  std::array<int, 4> got{};
  CHECK(queue.pop_batch(got.begin(), 4, 1h, 1ms).status == Status::timeout);
  REQUIRE(queue.push(1) == Status::ok);
  std::stop_source source;
  Call batch([&] { return queue.pop_batch(got.begin(), 3, 1h, source.get_token()); });
  REQUIRE((batch.blocks() && queue.push(2) == Status::ok && batch.blocks()));
  const auto ends_with = [&](std::size_t count, Status status) {
    const Transfer done = batch.get();
    CHECK((done.count == count && done.status == status));
    CHECK(got == std::array{1, 2, count == 3 ? 3 : 0, 0});
  };
  SECTION("until it is full") {
    (void)queue.push_range(std::array{3, 4}), ends_with(3, Status::ok);
  }
  SECTION("or a close") { queue.close(), ends_with(2, Status::ok); }
  SECTION("or its token") { source.request_stop(), ends_with(2, Status::ok); }
  SECTION("or a cancel") { queue.cancel(), ends_with(2, Status::cancelled); }
}

TEST_CASE("pop_batch lingers as long as it is told, within its Wait") {
  Queue<int> queue(8);
  std::deque<int> got;
  REQUIRE(queue.push(1) == Status::ok);
  const auto start = Wait::Clock::now();
  CHECK(queue.pop_batch(std::back_inserter(got), 4, 3ms).count == 1);
  CHECK(Wait::Clock::now() >= start + 3ms);
  REQUIRE(queue.push(2) == Status::ok);
  CHECK(queue.pop_batch(std::back_inserter(got), 4, std::chrono::hours::max(), 1ms).count == 1);
  CHECK(got == std::deque{1, 2});
}

template <Sharing sharing>
constexpr bool can_overwrite = requires(Queue<int, sharing> queue) { queue.push_overwrite(1); };

TEST_CASE("push_overwrite drops the oldest item of a full Queue, and counts it") {
  STATIC_CHECK((can_overwrite<Sharing::spmc> && !can_overwrite<Sharing::spsc> &&
                !can_overwrite<Sharing::mpsc>));
  Census census;
  Queue<Item> queue(3);
  for (int i = 0; i < 50; ++i) REQUIRE(queue.push_overwrite(Item(census, i)) == Status::ok);
  census.fuse = 1;
  CHECK_THROWS_AS(queue.push_overwrite(Item(census, 50)), Boom);
  CHECK((queue.full() && census.alive == 3 && queue.stats().dropped == 47));
  queue.close();
  CHECK(queue.push_overwrite(Item(census, 51)) == Status::closed);
  for (const int wanted : {47, 48, 49}) CHECK(queue.pop()->value() == wanted);
  CHECK_FALSE(queue.full());
}

TEST_CASE("each item of push_overwrite is popped in order, or counted as dropped") {
  constexpr int count = 20'000;
  Queue<int> queue(GENERATE(as<std::size_t>(), 1, 5));
  std::uint64_t popped = 0;
  int last = 0;
  together(2, [&](std::size_t id) {
    for (int item = 1; id == 0 && item <= count; ++item) {
      if (item % 500 == 0) detail::TestAccess::request_tickets(queue);
      expect(queue.push_overwrite(item) == Status::ok, "it pushes");
    }
    if (id == 0) return queue.close();
    for (const int item : queue) {
      expect(std::exchange(last, item) < item, "they keep their order");
      ++popped;
    }
  });
  CHECK((last == count && popped + queue.stats().dropped == count));
}

TEST_CASE("a Connector's try_pop says empty in place of waiting") {
  Connector<int> connector(1, 2, 2);
  REQUIRE(connector.push(0, 7) == Status::ok);
  CHECK(connector.try_pop(1).status() == Status::empty);
  CHECK(*connector.try_pop(0) == 7);
  REQUIRE(connector.end_epoch(0) == Status::ok);
  connector.close();
  CHECK(connector.try_pop(1).status() == Status::end_of_epoch);
  CHECK(connector.try_pop(1).status() == Status::closed);
}

}  // namespace
}  // namespace penstock::test
