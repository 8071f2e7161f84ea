#include <penstock/queue_list.hpp>

#include "support/check.hpp"
#include "support/items.hpp"
#include "support/threads.hpp"

namespace penstock::test {
namespace {

TEST_CASE("a QueueList's queues stay put while others come and go") {
  QueueList<int> list(2, 3);
  Queue<int>& first = list[0];
  Call pop([&] { return *list[1].pop(); });
  for (int i = 0; i < 100; ++i) CHECK(list.add().capacity() == 3);
  for (int i = 0; i < 50; ++i) list.remove_last();
  CHECK(list.size() == 52);
  CHECK(&list[0] == &first);
  REQUIRE(list[1].push(7) == Status::ok);
  CHECK(pop.get() == 7);
  CHECK(list.stats().items_out == 1);
}

TEST_CASE("a QueueList refuses misuse and loses nothing") {
  CHECK_THROWS_AS(QueueList<int>(1, 0), std::invalid_argument);
  CHECK_THROWS_AS(QueueList<int>(SIZE_MAX, 1), std::length_error);
  QueueList<int> list(1, 1);
  CHECK_THROWS_AS(list[1], std::out_of_range);
  REQUIRE(list[0].push(1) == Status::ok);
  CHECK_THROWS_AS(list.remove_last(), std::logic_error);
  CHECK(*list[0].pop() == 1);
  list.remove_last();
  CHECK_THROWS_AS(list.remove_last(), std::out_of_range);
}

TEST_CASE("pop_any loses no item to a move that throws") {
  Census census;
  QueueList<Item> list(2, 1);
  REQUIRE(list[1].emplace(census, 7) == Status::ok);
  census.fuse = 1;
  CHECK_THROWS_AS(list.pop_any(), Boom);
  census.fuse = 2;  // it moves the item once
  const auto popped = list.pop_any(std::chrono::seconds(0));
  REQUIRE(popped);
  CHECK(popped->first == 1);
  CHECK(popped->second.value() == 7);
}

TEST_CASE("the items that a QueueList's reset destroys may call the list") {
  QueueList<std::shared_ptr<void>> list(2, 1);
  std::uint64_t seen = 0;
  REQUIRE(list[1].emplace(nullptr, [&](void*) { seen = list.stats().items_in; }) == Status::ok);
  list.reset();
  CHECK(seen == 1);
}

TEST_CASE("stopping a QueueList reaches every queue, and later ones") {
  QueueList<int> list(2, 1);
  list.close();
  CHECK(list[1].push(1) == Status::closed);
  CHECK(list.add().push(1) == Status::closed);
  list.cancel();
  CHECK(list[0].pop().status() == Status::cancelled);
  CHECK(list.add().pop().status() == Status::cancelled);
  list.reset();
  CHECK(list[3].push(1) == Status::ok);
  CHECK(list.add().push(1) == Status::ok);
  list.fail(boom());
  CHECK_THROWS_AS(list[3].pop(), Boom);
  CHECK_THROWS_AS(list.add().pop(), Boom);
}

}  // namespace
}  // namespace penstock::test
