#include <pthread.h>

#include <array>
#include <memory>
#include <penstock/penstock.hpp>
#include <set>

#include "support/check.hpp"
#include "support/items.hpp"
#include "support/threads.hpp"

namespace penstock::test {
namespace {

TEST_CASE("a TaskGroup runs each task on a named thread, and those that tasks spawn") {
  std::array<char, 16> name{};
  int sum = 0;
  TaskGroup group;
  group.spawn("a long name: \u00e9\u00e9\u00e9", [&, owned = std::make_unique<int>(3)] {
    pthread_getname_np(pthread_self(), name.data(), name.size());
    group.spawn("child", [&sum, part = *owned](const std::stop_token&) { sum += part; });
  });
  group.join();
#ifdef __linux__
  CHECK(std::string(name.data()) == "a long name: \u00e9");
#endif
  CHECK(sum == 3);
}

TEST_CASE("a task's exception wakes every waiter with it, and join rethrows it") {
  Queue<int> queue(1);
  QueueList<int> list(1, 1);
  Connector<int> connector(1, 1, 1);
  DataQueue<int> batches(1);
  WaitPost post;
  std::atomic<int> told = 0;
  TaskGroup group;
  group.watch(queue, list, connector, batches, post);
  const auto spawn_waiter = [&](auto wait) {
    group.spawn("waiter", [&, wait] {
      try {
        (void)wait();
      } catch (int) {
        ++told;
        throw Boom("a later one");
      }
    });
  };
  // The token is stopped last, so no call sees a plain cancel in place of the error.
  spawn_waiter([&] { return queue.pop(group.stop_token()); });
  spawn_waiter([&] { return list[0].pop(group.stop_token()); });
  spawn_waiter([&] { return connector.pop(0, group.stop_token()); });
  spawn_waiter([&] { return batches.pop(group.stop_token()); });
  spawn_waiter([&] { return post.wait(group.stop_token()); });
  group.spawn("thrower", [] { throw 42; });  // NOLINT(*-exception-baseclass): any type must do
  CHECK_THROWS_AS(group.join(), int);
  CHECK(told == 5);
  CHECK(group.stop_token().stop_requested());

  Queue<int> late(1);
  group.watch(late);
  CHECK_THROWS_AS(late.pop(), int);
}

TEST_CASE("a cancelled TaskGroup does not pass for a finished one") {
  Queue<int> queue(1);
  Queue<int> late(1);
  TaskGroup group;
  const TaskGroup other;
  group.watch(queue);
  group.spawn("reader", [&] {
    for (const int item : queue) (void)item;
  });
  group.cancel();
  CHECK_THROWS_AS(group.join(), Cancelled);
  group.watch(late);
  CHECK(late.push(1) == Status::cancelled);
  CHECK_FALSE(other.stop_token().stop_requested());
}

TEST_CASE("an error that came before cancel is the one that join throws") {
  TaskGroup group;
  group.spawn("thrower", [] { throw Boom(); });
  await([&] { return group.stop_token().stop_requested(); });
  group.cancel();
  CHECK_THROWS_AS(group.join(), Boom);
}

TEST_CASE("a TaskGroup's destructor cancels only if it was not joined") {
  const bool joined = GENERATE(false, true);
  Queue<int> queue(1);
  WaitPost unwatched;
  {
    TaskGroup group;
    group.watch(queue);
    group.spawn("task", [&](const std::stop_token& stop) {
      if (!joined && unwatched.wait(stop) == Status::cancelled) throw Boom();
    });
    if (joined) group.join();
  }
  CHECK(queue.push(1) == (joined ? Status::ok : Status::cancelled));
}

TEST_CASE("groups may watch each other, and end in any order") {
  Queue<int> queue(1);
  auto one = std::make_unique<TaskGroup>();
  auto other = std::make_unique<TaskGroup>();
  one->watch(*other);
  other->watch(*one, *other, queue);
  SECTION("an error reaches both") {
    const std::stop_callback again(other->stop_token(), [&] { one->cancel(); });
    one->spawn("thrower", [] { throw Boom(); });
    CHECK_THROWS_AS(one->join(), Boom);
    CHECK_THROWS_AS(other->join(), Boom);
    CHECK_THROWS_AS(queue.pop(), Boom);
  }
  SECTION("both are cancelled at once") {
    together(2, [&](std::size_t me) {
      (me == 0 ? one : other)->cancel();
      expect(queue.try_push(0) == Status::cancelled, "cancel() has reached all that is watched");
    });
    CHECK((one->stop_token().stop_requested() && other->stop_token().stop_requested()));
  }
  SECTION("a joined one goes first") {
    one->join();
    one.reset();
    other.reset();
    CHECK(queue.try_push(0) == Status::cancelled);
  }
}

#ifdef __linux__
TEST_CASE("a TaskGroup releases a thread, and what its task held, once the task has ended") {
  TaskGroup group;
  std::set<std::thread::id> ids;  // a released thread's is used again
  for (int task = 0; task < 500; ++task) {
    std::promise<void> held;
    const std::future<void> released = held.get_future();
    group.spawn("task", [&, held = std::move(held)] { ids.insert(std::this_thread::get_id()); });
    released.wait();
  }
  CHECK(ids.size() < 250);
}
#endif

TEST_CASE("a task that joins its own group gets an error, not a hang") {
  TaskGroup group;
  group.spawn("task", [&] { group.join(); });
  CHECK_THROWS_WITH(group.join(), ContainsSubstring("its own group"));
}

}  // namespace
}  // namespace penstock::test
