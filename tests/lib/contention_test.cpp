// What contention and slow neighbours bring about: tickets, held locks, and consumers far apart.
#include <array>
#include <memory>
#include <penstock/penstock.hpp>
#include <string>

#include "support/access.hpp"
#include "support/allocations.hpp"
#include "support/check.hpp"
#include "support/items.hpp"
#include "support/threads.hpp"

namespace penstock::test {
namespace {

using detail::TestAccess;

template <class T, Sharing sharing>
void begin_tickets(Queue<T, sharing>& queue) {
  queue.set_capacity(queue.capacity());  // ends the producers' run
  TestAccess::request_tickets(queue);
}

TEMPLATE_TEST_CASE_SIG("a Queue keeps its items and counts as it changes mode", "",
                       ((Sharing sharing), sharing), Sharing::mpmc, Sharing::mpsc, Sharing::spmc) {
  const auto capacity = GENERATE(as<std::size_t>(), 1, 3, 200, 700);
  Queue<std::string, sharing> queue(capacity);
  const auto text = [](std::uint64_t number) {
    return std::string(30, 'x') + std::to_string(number);
  };
  std::uint64_t pushed = 0;
  std::uint64_t popped = 0;
  for (std::size_t round = 0; round < 20; ++round) {
    begin_tickets(queue);
    REQUIRE(queue.push(text(pushed++)) == Status::ok);
    REQUIRE(TestAccess::uses_tickets(queue));
    REQUIRE(queue.size() == pushed - popped);
    REQUIRE(queue.stats().items_in == pushed);
    while (queue.try_push(text(pushed)) == Status::ok) ++pushed;
    REQUIRE(pushed - popped == capacity);

    begin_tickets(queue);
    std::vector<std::string> got{*queue.pop()};
    REQUIRE(queue.pop_many(std::back_inserter(got), round * 37 % capacity).status == Status::ok);
    for (const std::string& item : got) REQUIRE(item == text(popped++));
    REQUIRE(queue.size() == pushed - popped);
    REQUIRE(queue.stats().items_out == popped);
  }
}

TEST_CASE("a Queue that uses tickets") {
  const auto alive = std::make_shared<int>();
  auto queue = std::make_unique<Queue<std::shared_ptr<int>>>(4);
  begin_tickets(*queue);
  const std::array items{alive, alive};
  const std::size_t before = allocations();
  const Transfer pushed = queue->push_many(items.begin(), items.end());
  const std::size_t after = allocations();
  REQUIRE((pushed.count == 2 && after == before && TestAccess::uses_tickets(*queue)));

  SECTION("delivers what it accepted before a close") {
    queue->close();
    TestAccess::request_tickets(*queue);
    CHECK(queue->pop());
    CHECK(TestAccess::uses_tickets(*queue));
    CHECK(queue->push(alive) == Status::closed);
    CHECK(queue->size() == 1);
    CHECK(queue->try_pop());
    CHECK(queue->try_pop().status() == Status::closed);
  }
  SECTION("says empty, and times out") {
    CHECK((queue->pop() && queue->pop(1h)));
    CHECK(queue->try_pop().status() == Status::empty);
    CHECK(queue->pop(0s).status() == Status::timeout);
    CHECK(queue->pop(1ms).status() == Status::timeout);
    CHECK(queue->stats().items_out == 2);
  }
  SECTION("is as it was after a constructor has thrown") {
    struct Throws {
      operator std::shared_ptr<int>() const { throw Boom(); }
    };
    CHECK_THROWS_AS(queue->emplace(Throws()), Boom);
    CHECK(queue->size() == 2);
    CHECK(queue->stats().items_in == 2);
    CHECK((queue->pop() && queue->pop() && queue->empty()));
  }
  SECTION("is cancelled") { queue->cancel(); }
  SECTION("is reset") { queue->reset(); }
  SECTION("is destroyed") { queue.reset(); }
  CHECK(alive.use_count() == 3);
}

TEST_CASE("a Queue with more room than cells goes back to its locks to fill it") {
  using Page = std::array<int, 1024>;
  Queue<Page> queue(1'200);
  for (int i = 0; i < 1'200; ++i) {
    if (i % 400 == 0) begin_tickets(queue);
    REQUIRE(queue.push(Page{i}, 1min) == Status::ok);
  }
  CHECK(queue.try_push(Page{}) == Status::full);
  for (int i = 0; i < 1'200; ++i) REQUIRE(queue.pop()->front() == i);
}

TEST_CASE("a limit or a cancel ends the wait behind another thread's slow call") {
  struct Slow {
    operator int() const {
      is_inside.set();
      (void)may_finish.wait();
      return 1;
    }
    WaitPost& is_inside;
    WaitPost& may_finish;
  };
  Queue<int> queue(8);
  WaitPost is_inside;
  WaitPost may_finish;
  const std::string holds = GENERATE("the lock", "the bias", "a ticket");
  INFO(holds);
  Call slow([&] {
    for (int i = 0; holds == "the bias" && i < 2'000; ++i) (void)queue.push(0), (void)queue.pop();
    if (holds == "a ticket") begin_tickets(queue);
    return queue.emplace(Slow{is_inside, may_finish});
  });
  REQUIRE(is_inside.wait() == Status::ok);

  std::stop_source stopped;
  stopped.request_stop();
  CHECK(queue.pop(1ms).status() == Status::timeout);
  CHECK(queue.push(2, 1ms) == Status::timeout);
  CHECK(queue.push(2, stopped.get_token()) == Status::cancelled);
  CHECK(queue.stats().items_in == queue.stats().items_out);
  Call unlimited([&] { return queue.push(3); });
  CHECK(unlimited.blocks());
  if (GENERATE(false, true)) {
    queue.cancel();
    CHECK(unlimited.get() == Status::cancelled);
    may_finish.set();
  } else {
    may_finish.set();
    CHECK(unlimited.get() == Status::ok);
    CHECK((*queue.pop() == 1 && *queue.pop() == 3));
  }
  CHECK(slow.get() == Status::ok);
}

TEST_CASE("a Connector's consumer may lag by many more items than it has slots") {
  // The first producer fills only the first consumer's items, so the second never runs out of room.
  constexpr std::size_t consumers = 16;
  constexpr std::size_t capacity = 40;
  Connector<std::size_t> out(2, consumers, capacity);
  for (std::size_t item = 0; item < consumers * capacity; ++item) {
    const std::size_t consumer = item % consumers;
    if (consumer > 1) REQUIRE(out.skip(0) == Status::ok);
    REQUIRE(out.push(consumer == 0 ? 0 : 1, item, 0s) == Status::ok);
    if (consumer != 0) REQUIRE(out.pop(consumer, 0s).value() == item);
  }
  for (std::size_t i = 0; i < capacity; ++i) REQUIRE(out.pop(0, 0s).value() == i * consumers);
}

template <class Make, class Drain>
void destroy_as_it_closes(Make make, Drain drain) {
  Queue<typename decltype(make())::pointer> requests(1);
  Call server([&] {
    for (auto* const reply : requests) reply->close();
    return Status::ok;
  });
  int closed = 0;
  for (int i = 0; i < 2'000; ++i) {
    const auto reply = make();
    if (requests.push(reply.get()) == Status::ok && drain(*reply) == Status::closed) ++closed;
  }
  requests.close();
  CHECK(closed == 2'000);
}

TEST_CASE("the only consumer may destroy a primitive once it is told closed") {
  const auto pop = [](auto& queue) { return queue.pop().status(); };
  destroy_as_it_closes([] { return std::make_unique<Queue<int>>(1); }, pop);
  destroy_as_it_closes([] { return std::make_unique<DataQueue<int>>(1); }, pop);
  destroy_as_it_closes([] { return std::make_unique<QueueList<int>>(2, 1); },
                       [](auto& list) { return list[0].pop().status(); });
  destroy_as_it_closes([] { return std::make_unique<Connector<int>>(2, 1, 1); },
                       [](auto& connector) { return connector.pop(0).status(); });
}

}  // namespace
}  // namespace penstock::test
