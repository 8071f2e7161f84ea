// select, and QueueList::pop_any.
#include <array>
#include <list>
#include <memory>
#include <penstock/penstock.hpp>

#include "support/access.hpp"
#include "support/allocations.hpp"
#include "support/check.hpp"
#include "support/items.hpp"
#include "support/threads.hpp"

namespace penstock::test {
namespace {

// Each case's function says what it was given.
struct Choices {
  auto note() {
    return [this](int item) { seen.push_back(item); };
  }
  auto note(int number) {
    return [this, number] { seen.push_back(number); };
  }

  Queue<int> first{4};
  Queue<int> second{4};
  WaitPost post;
  std::vector<int> seen;
};

TEST_CASE_METHOD(Choices, "select runs the first case that can go ahead, and no other") {
  Queue<std::unique_ptr<int>> boxes(1);
  auto box = std::make_unique<int>(7);
  const auto choose = [&] {
    return select(on_pop(first, note()), on_pop(second, note()),
                  on_push(boxes, std::move(box), note(3)), on_set(post, note(4)), 0s);
  };
  REQUIRE((second.push(2) == Status::ok && first.push(1) == Status::ok));
  post.set();
  CHECK((choose() == Status::ok && choose() == Status::ok && box != nullptr));
  CHECK((choose() == Status::ok && box == nullptr));
  box = std::make_unique<int>(8);
  CHECK(choose() == Status::ok);
  post.clear();
  CHECK((choose() == Status::timeout && box != nullptr));
  CHECK(seen == std::vector{1, 2, 3, 4});
}

TEST_CASE_METHOD(Choices, "select passes over closed queues, until all are") {
  const auto choose = [&] {
    return select(on_pop(first, note()), on_pop(second, note()), on_set(post, note(0)));
  };
  REQUIRE(first.push(1) == Status::ok);
  first.close();
  CHECK(choose() == Status::ok);
  Call call(choose);
  CHECK(call.blocks());
  second.close();
  CHECK(call.get() == Status::closed);
  CHECK(select(on_push(first, 5, note(5))) == Status::closed);
  CHECK(seen == std::vector{1});
}

TEST_CASE_METHOD(Choices, "any source's stop is select's, though another is ready") {
  REQUIRE(first.push(1) == Status::ok);
  const auto choose = [&] {
    return select(on_pop(first, note()), on_pop(second, note()), on_set(post, note(0)));
  };
  post.fail(boom());
  CHECK_THROWS_AS(choose(), Boom);
  second.cancel();
  CHECK(choose() == Status::cancelled);
  CHECK((first.size() == 1 && seen.empty()));
}

TEST_CASE_METHOD(Choices, "a blocked select is ended by each kind of source, and by its Wait") {
  Connector<int> connector(1, 2, 2);
  DataQueue<int> batches(1);
  std::stop_source source;
  const auto choose = [&] {
    return select(on_pop(first, note()), on_set(post, note(2)), on_pop(connector, 1, note()),
                  on_pop(batches, [&](auto&& batch) { seen.push_back(batch.info()); }),
                  {source.get_token(), 1h});
  };
  const auto ends_with = [&](auto unblock) {
    Call call(choose);
    CHECK(call.blocks());
    unblock();
    return call.get();
  };
  CHECK(ends_with([&] { (void)first.push(1); }) == Status::ok);
  CHECK(ends_with([&] { post.set(), post.clear(); }) == Status::ok);
  CHECK(ends_with([&] { (void)connector.push(0, 0), (void)connector.push(0, 3); }) == Status::ok);
  CHECK(ends_with([&] { (void)batches.push(4, {}); }) == Status::ok);
  CHECK(ends_with([&] { (void)connector.end_epoch(0); }) == Status::end_of_epoch);
  CHECK(ends_with([&] { source.request_stop(); }) == Status::cancelled);
  CHECK(seen == std::vector{1, 2, 3, 4});
}

TEST_CASE_METHOD(Choices, "select allocates nothing, and its function may use the queue") {
  seen.reserve(1);
  const std::size_t before = allocations();
  const Status idle = select(on_pop(first, note()), on_pop(second, note()), 1ms);
  const Status pushed = select(on_push(first, 1, [&] { seen.push_back(*first.pop()); }));
  const std::size_t after = allocations();
  CHECK((idle == Status::timeout && pushed == Status::ok && after == before));
  CHECK(seen == std::vector{1});
}

TEST_CASE_METHOD(Choices, "select_fair passes over no ready case for long") {
  post.set();
  for (int i = 0; i < 300; ++i)
    REQUIRE(select_fair(on_set(post, note(0)), on_set(post, note(1)), on_set(post, note(2))) ==
            Status::ok);
  for (const int number : {0, 1, 2}) CHECK(std::ranges::count(seen, number) > 60);
}

TEST_CASE("selects and plain pops share queues, and each item arrives once") {
  const auto capacity = GENERATE(as<std::size_t>(), 1, 64);
  constexpr int each = 10'000;
  std::array<Queue<int>, 2> queues{Queue<int>(capacity), Queue<int>(capacity)};
  std::atomic<int> producing = 2;
  std::atomic<long> sum = 0;
  const auto add = [&](int item) { sum += item; };
  together(6, [&](std::size_t id) {
    if (id < 2) {
      for (int item = 1; item <= each; ++item) {
        if (item % 500 == 0) detail::TestAccess::request_tickets(queues[id]);
        expect(select_fair(on_push(queues[0], item, [] {}), on_push(queues[1], item, [] {})) ==
                   Status::ok,
               "it pushes");
      }
      if (--producing == 0) queues[0].close(), queues[1].close();
    } else if (id == 2) {
      for (const int item : queues[0]) add(item);
    } else {
      const Wait wait = id == 3 ? Wait(20us) : Wait();
      while (select(on_pop(queues[0], add), on_pop(queues[1], add), wait) != Status::closed) {
      }
    }
  });
  CHECK(sum == each * (each + 1L));
}

TEST_CASE("a select gets on beside threads that loop on try_pop") {
  Queue<int> queue(1);
  int got = 0;
  together(4, [&](std::size_t id) {
    if (id == 0) {
      while (got < 30) (void)select(on_pop(queue, [&](int) { ++got; }));
      queue.close();
    } else {
      while ((id == 1 ? queue.push(1) : queue.try_pop().status()) != Status::closed) {
      }
    }
  });
  CHECK(got == 30);
}

TEST_CASE("pop_any takes from each queue in turn, and is closed when all are") {
  using Popped = std::pair<std::size_t, int>;
  QueueList<int> list(3, 4);
  for (const int item : {1, 2})
    REQUIRE((list[0].push(item) == Status::ok && list[2].push(item) == Status::ok));
  list[0].close();
  for (const Popped& wanted : {Popped{0, 1}, {2, 1}, {0, 2}, {2, 2}})
    CHECK(*list.pop_any() == wanted);
  CHECK(list.pop_any(1ms).status() == Status::timeout);

  std::list<Call<Status>> calls;
  for (int i = 0; i < 3; ++i)
    REQUIRE(calls.emplace_back([&] { return list.pop_any().status(); }).blocks());
  list.remove_last();
  const std::array items{5, 6};
  REQUIRE(list.add().push_range(items).count == 2);
  await([&] { return list[2].empty(); });
  const bool cancels = GENERATE(false, true);
  await([&] { return std::ranges::count_if(calls, &Call<Status>::is_done) == 2; });
  if (cancels) {
    list.cancel();
  } else {
    list[1].close();
    list.remove_last();
  }
  std::vector<Status> ends;
  for (auto& call : calls) ends.push_back(call.get());
  std::ranges::sort(ends);
  CHECK(ends == std::vector{Status::ok, Status::ok, cancels ? Status::cancelled : Status::closed});
}

TEST_CASE("pop_any loses nothing among many threads") {
  constexpr int each = 5'000;
  QueueList<int> list(3, 2);
  std::atomic<long> sum = 0;
  together(6, [&](std::size_t id) {
    if (id >= list.size()) {
      while (const auto popped = list.pop_any()) sum += popped->second;
      return;
    }
    for (int item = 1; item <= each; ++item) expect(list[id].push(item) == Status::ok, "it pushes");
    list[id].close();
  });
  CHECK(sum == 3L * each * (each + 1) / 2);
}

}  // namespace
}  // namespace penstock::test
