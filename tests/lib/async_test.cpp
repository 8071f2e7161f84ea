// Waiting without a thread: OnReady, and the awaits.
#include <list>
#include <memory>
#include <optional>
#include <penstock/async.hpp>

#include "lib/blocked_calls.hpp"
#include "support/check.hpp"
#include "support/coroutines.hpp"
#include "support/items.hpp"
#include "support/threads.hpp"

namespace penstock::test {
namespace {

TEST_CASE("OnReady runs once, when a try_ call may go on") {
  Queue<int> queue(1);
  int reads = 0;
  int writes = 0;
  const OnReady at_once(writable(queue), [&] { ++writes; });
  const OnReady reader(readable(queue), [&] { ++reads; });
  {
    const OnReady gone(readable(queue), [&] { reads += 10; });
  }
  CHECK((reads == 0 && writes == 1));
  REQUIRE(queue.push(1) == Status::ok);
  const OnReady writer(writable(queue), [&] { ++writes; });
  CHECK((reads == 1 && writes == 1));
  REQUIRE((queue.pop() && queue.push(2) == Status::ok && queue.pop()));
  CHECK((reads == 1 && writes == 2));

  const OnReady closer(readable(queue), [&] { queue.close(), ++reads; });
  if (GENERATE(false, true)) {
    queue.close();
  } else {
    queue.cancel();
  }
  CHECK(reads == 2);

  DataQueue<int> batches(1);
  const OnReady batch_reader(readable(batches), [&] { reads += batches.try_pop()->info(); });
  REQUIRE(batches.push(5, {}) == Status::ok);
  CHECK(reads == 7);
}

TEST_CASE("OnReady takes no wake-up from a thread") {
  Queue<int> queue(1);
  Call pop([&] { return *queue.pop(); });
  REQUIRE(pop.blocks());
  int runs = 0;
  const OnReady first(readable(queue), [&] { ++runs; });
  const OnReady second(readable(queue), [&] { ++runs; });
  REQUIRE(queue.push(7) == Status::ok);
  CHECK((pop.get() == 7 && runs == 2));
}

TEST_CASE("an OnReady's function may destroy it, and one that has yet to run") {
  Queue<int> queue(1);
  std::list<OnReady<>> notes;
  int runs = 0;
  for (int i = 0; i < 3; ++i) notes.emplace_back(readable(queue), [&] { notes.clear(), ++runs; });
  REQUIRE(queue.push(1) == Status::ok);
  CHECK((runs == 1 && notes.empty()));
}

TEST_CASE("an OnReady's destructor waits for its function on another thread") {
  Queue<int> queue(1);
  WaitPost is_running;
  WaitPost may_return;
  std::optional<OnReady<>> note(std::in_place, readable(queue), [&] {
    is_running.set();
    (void)may_return.wait();
  });
  Call push([&] { return queue.push(1); });
  REQUIRE(is_running.wait() == Status::ok);
  Call destroy([&] { note.reset(); });
  CHECK(destroy.blocks());
  may_return.set();
  destroy.get();
  CHECK(push.get() == Status::ok);
}

template <class Awaitable>
Task await_into(Status& status, Awaitable awaitable) {
  status = detail::status_of(co_await awaitable);
}

TEST_CASE("every call that blocks can be awaited") {
  const BlockedCallKind& kind =
      blocked_calls()[GENERATE(range<std::size_t>(0, blocked_calls().size()))];
  INFO(kind.name);
  const BlockedCall it = kind.make();
  Executor executor;
  std::stop_source source;
  Status status = Status::empty;
  const auto begin = [&] {
    return await_into(status, async_call(it.call, executor.poster(), source.get_token()));
  };

  SECTION("without suspending, if it can go on") {
    it.unblock();
    source.request_stop();
    CHECK((begin().is_done() && status == Status::ok));
    return;
  }
  const Task task = begin();
  REQUIRE((!task.is_done() && executor.posted() == 0));
  Status wanted = Status::cancelled;
  SECTION("until it can go on") {
    it.unblock();
    wanted = Status::ok;
  }
  SECTION("until its token stops") { source.request_stop(); }
  SECTION("until a cancel") { it.cancel(); }
  SECTION("until a failure") {
    it.fail(boom());
    CHECK_THROWS_AS(executor.run_until_done(task), Boom);
    return;
  }
  if (it.close) {
    SECTION("until a close") {
      it.close();
      wanted = Status::closed;
    }
  }
  CHECK((status == Status::empty && executor.posted() == 1));
  executor.run_posted();
  CHECK((task.is_done() && status == wanted));
}

TEST_CASE("each primitive's awaits give what its blocking calls do") {
  Executor executor;
  WaitPost event;
  QueueList<int> list(2, 1);
  Connector<int> connector(1, 1, 1, Deal::on_demand);
  DataQueue<int> batches(1);
  TaskGroup group;
  group.spawn("slow", [&] { return list[0].pop(); });
  std::vector<int> got;
  const auto body = [&]() -> Task {
    const auto post = executor.poster();
    if (co_await async_wait(event, post) == Status::ok) got.push_back(1);
    if (co_await async_join(group, post) == Status::ok) got.push_back(2);
    got.push_back((co_await async_pop_any(list, post))->second);
    got.push_back(4 + static_cast<int>(*co_await async_claim(connector, 0, post)));
    (void)co_await async_push(connector, 0, 5, post);
    got.push_back(*co_await async_pop(connector, 0, post));
    (void)(co_await async_reserve(batches, std::vector<std::size_t>(1, 8), post))->commit(6);
    got.push_back((co_await async_pop(batches, post))->info());
  };
  const Task task = body();
  event.set();
  event.clear();
  executor.run_posted();
  CHECK(got == std::vector{1});
  list[0].close();
  await([&] { return executor.run_posted(), got.size() == 2; });
  REQUIRE(list[1].push(3) == Status::ok);
  executor.run_until_done(task);
  CHECK(got == std::vector{1, 2, 3, 4, 5, 6});
}

TEST_CASE("an await that ends early gives and takes nothing, and passes its wake-up on") {
  Executor executor;
  Queue<std::unique_ptr<int>> queue(1);
  REQUIRE(queue.push(nullptr) == Status::ok);
  std::stop_source source;
  auto item = std::make_unique<int>(7);
  Status status = Status::empty;
  std::optional<Task> task(await_into(
      status, async_push(queue, std::move(item), executor.poster(), source.get_token())));
  Call push([&] { return queue.push(nullptr); });
  REQUIRE(push.blocks());
  SECTION("stopped") {
    source.request_stop();
    executor.run_posted();
    CHECK(status == Status::cancelled);
    REQUIRE(queue.pop());
  }
  SECTION("destroyed with its job") {
    REQUIRE(queue.pop());
    CHECK(executor.posted() == 1);
    task.reset();
  }
  CHECK(push.get() == Status::ok);
  CHECK(item != nullptr);  // NOLINT(bugprone-use-after-move)
}

TEST_CASE("coroutines and threads share a Queue, and each item arrives once") {
  const auto capacity = GENERATE(as<std::size_t>(), 1, 100);
  constexpr int each = 10'000;
  Queue<int> queue(capacity);
  std::atomic<int> producing = 2;
  std::atomic<long> sum = 0;
  together(5, [&](std::size_t id) {
    Executor executor;
    const auto produce = [&]() -> Task {
      for (int item = 1; item <= each; ++item)
        expect(co_await async_push(queue, item, executor.poster()) == Status::ok, "it pushes");
      if (--producing == 0) queue.close();
    };
    const auto consume = [&]() -> Task {
      while (const Result<int> item = co_await async_pop(queue, executor.poster())) sum += *item;
    };
    if (id == 4) {
      for (const int item : queue) sum += item;
      return;
    }
    const Task consumer = consume();
    if (id < 2) executor.run_until_done(produce());
    executor.run_until_done(consumer);
  });
  CHECK(sum == each * (each + 1L));
}

}  // namespace
}  // namespace penstock::test
