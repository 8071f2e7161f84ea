// Waiting on several things, and without a thread.
#include <coroutine>
#include <memory>
#include <optional>
#include <penstock/async.hpp>
#include <penstock/select.hpp>

#include "../support/coroutines.hpp"
#include "scenario.hpp"

namespace penstock::model::select_scenarios {
namespace {

// Items are powers of two, so that a sum says which were seen.
struct Two {
  Status take(int& sum, const Wait& wait = {}) {
    const auto add = [&sum](int item) { sum += item; };
    return select(on_pop(first, add), on_pop(second, add), wait);
  }

  int what_is_left() { return first.try_pop().value_or(0) + second.try_pop().value_or(0); }

  Queue<int> first{1};
  Queue<int> second{1};
};

void two_ready_at_once() {
  Two two;
  int got = 0;
  together([&] { expect_ok(two.take(got)); }, [&] { expect_ok(two.first.push(1)); },
           [&] { expect_ok(two.second.push(2)); });
  expect(got != 3 && got + two.what_is_left() == 3, "exactly one is taken");
}

// The select may get the wake-up for the second queue, and take from the first.
void a_wake_up_is_passed_on() {
  Two two;
  int got = 0;
  together(
      [&] {
        expect_ok(two.take(got));
        if (got == 2) two.second.close();
      },
      [&] { (void)two.second.pop(); },
      [&] {
        expect_ok(two.first.push(1));
        expect_ok(two.second.push(2));
      });
}

void select_races_close() {
  Two two;
  int got = 0;
  together(
      [&] {
        while (two.take(got) == Status::ok) {
        }
      },
      [&] {
        two.first.close();
        expect_ok(two.second.push(2));
        two.second.close();
      });
  expect(got == 2, "the item comes before the end");
}

void select_races_stop() {
  Two two;
  const Stopper stopper;
  int got = 0;
  together([&] { expect(!stopper.survives([&] { return two.take(got); }), "it is released"); },
           [&] { stopper.stop(two.second); });
}

void select_gives_up() {
  Two two;
  StopSource source;
  const Wait wait = choose(2) == 1 ? Wait(source.token()) : Wait(1s);
  int got = 0;
  together([&] { (void)two.take(got, wait); },
           [&] {
             expect_ok(two.second.push(2));
             source.request_stop();
           });
  expect(got + two.what_is_left() == 2, "giving up loses nothing");
}

void select_sees_what_came_before_a_set() {
  WaitPost post;
  int value = 0;
  together([&] { expect_ok(select(on_set(post, [&] { expect(value == 1, "it is visible"); }))); },
           [&] {
             value = 1;
             post.set();
           });
}

void pop_any_races_the_list() {
  QueueList<int> list(1, 1);
  const unsigned ending = choose(3);
  int got = 0;
  together(
      [&] {
        while (const auto popped = list.pop_any()) got += popped->second;
      },
      [&] {
        expect_ok(list.add().push(1));
        expect_ok(list[1].push(2));
        if (ending == 0) list.close();
        if (ending == 1) list.cancel();
        if (ending == 2) list[1].close(), list[0].close();
      });
  expect(ending == 1 || got == 3, "each is delivered");
}

void pop_any_without_queues() {
  QueueList<int> list(1, 1);
  const unsigned ending = choose(3);
  if (ending == 2) list[0].close(), list.add();
  if (ending != 2) list.remove_last();
  together([&] { expect(!list.pop_any(), "there is no item"); },
           [&] {
             if (ending == 0) list.close();
             if (ending == 1) list.cancel();
             if (ending == 2) list.remove_last();
           });
}

void two_pop_anys() {
  QueueList<int> list(1, 2);
  const auto pop = [&] { expect_ok(list.pop_any().status()); };
  together(pop, pop, [&] { expect_ok(list[0].push(1)), expect_ok(list[0].push(2)); });
}

void on_ready_races_push() {
  Queue<int> queue(1);
  WaitPost ran;
  together(
      [&] {
        const OnReady note(readable(queue), [&] { ran.set(); });
        expect_ok(ran.wait());
      },
      [&] { expect_ok(queue.push(1)); });
}

void on_ready_is_destroyed() {
  Queue<int> queue(1);
  int runs = 0;  // plain, so that a run after the destructor is a race
  together(
      [&] {
        {
          const OnReady note(readable(queue), [&] { ++runs; });
        }
        expect(std::exchange(runs, 5) <= 1, "it runs at most once");
      },
      [&] { expect_ok(queue.push(1)); });
  expect(runs == 5, "it does not run afterwards");
}

// One coroutine, and the executor of its jobs.
struct Awaiting {
  using Job = detail::Suspension::Job;

  template <class Make>
  Result<int> run(Make make_await) {
    Result<int> result = Status::empty;
    const auto body = [&]() -> test::Task {
      result = co_await make_await([this](Job job) { expect_ok(jobs.try_push(job)); });
    };
    for (const test::Task task = body(); !task.is_done();) jobs.pop().value()();
    return result;
  }

  Result<int> pop(Queue<int>& queue, const std::stop_token& token = {}) {
    return run([&](auto post) { return async_pop(queue, std::move(post), token); });
  }

  Queue<Job> jobs{1};
};

void await_races_push() {
  Queue<int> queue(1);
  Awaiting awaiting;
  together([&] { expect(awaiting.pop(queue).value() == 1, "it gets the item"); },
           [&] { expect_ok(queue.push(1)); });
}

void await_races_stop() {
  Queue<int> queue(1);
  Awaiting awaiting;
  StopSource source;
  const bool pushes = choose(2) == 1;
  int got = 0;
  together([&] { got = awaiting.pop(queue, source.token()).value_or(0); },
           [&] { source.request_stop(); },
           [&] {
             if (pushes) expect_ok(queue.push(1));
           });
  expect(got + queue.try_pop().value_or(0) == (pushes ? 1 : 0), "a stop loses nothing");
}

// The await may get the second item's wake-up as it takes the first.
void await_beside_a_thread() {
  Queue<int> queue(2);
  Awaiting awaiting;
  together([&] { expect_ok(awaiting.pop(queue).status()); },
           [&] { expect_ok(queue.pop().status()); },
           [&] { expect_ok(queue.push(1)), expect_ok(queue.push(2)); });
}

// The await has subscribed, and may get the item's wake-up as its call completes.
void await_completes_as_it_is_woken() {
  Queue<int> queue(1);
  Awaiting awaiting;
  int calls = 0;
  const auto call = [&](const Wait& wait) {
    if (++calls == 1) return queue.pop(wait);
    expect_ok(queue.push(1));
    return Result<int>(std::in_place, 0);
  };
  together(
      [&] { (void)awaiting.run([&](auto post) { return async_call(call, std::move(post)); }); },
      [&] { expect_ok(queue.pop().status()); });
}

void await_is_destroyed_with_its_job() {
  Queue<int> queue(1);
  const auto body = [&]() -> test::Task { (void)co_await async_pop(queue, [](auto /*job*/) {}); };
  std::optional<test::Task> task(body());
  together([&] { expect_ok(queue.push(1)), task.reset(); },
           [&] { expect_ok(queue.pop().status()); });
}

void overwrite_races_pop() {
  Queue<int> queue(1);
  int got = 0;
  expect_ok(queue.push(1));
  together([&] { expect_ok(queue.push_overwrite(2)); }, [&] { got = queue.try_pop().value(); });
  expect(queue.try_pop().value_or(0) == (got == 1 ? 2 : 0), "the newest is kept");
  expect(queue.stats().dropped == (got == 1 ? 0 : 1), "a drop is counted");
}

const Add selects(
    "select",
    {
        {"two ready at once", 3, two_ready_at_once},
        {"a wake-up is passed on", 3, a_wake_up_is_passed_on},
        {"close", 2, select_races_close},
        {"cancel and fail", 2, select_races_stop},
        {"timeouts and tokens", 2, select_gives_up},
        {.name = "pop_any", .threads = 2, .body = pop_any_races_the_list, .is_large = true},
        {"visibility", 2, select_sees_what_came_before_a_set},
        {"pop_any without queues", 2, pop_any_without_queues},
        {"two pop_anys", 3, two_pop_anys},
    });
const Add awaits("async",
                 {
                     {"OnReady races a push", 2, on_ready_races_push},
                     {"OnReady is destroyed", 2, on_ready_is_destroyed},
                     {"an await races a push", 2, await_races_push},
                     {"an await races a stop", 3, await_races_stop},
                     {"an await completes as it is woken", 2, await_completes_as_it_is_woken},
                     {"an await is destroyed with its job", 2, await_is_destroyed_with_its_job},
                     {"an await beside a thread", 3, await_beside_a_thread},
                 });
const Add overwrites("queue", {{"push_overwrite races a pop", 2, overwrite_races_pop}});

}  // namespace
}  // namespace penstock::model::select_scenarios
