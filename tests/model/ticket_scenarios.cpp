// Calls that overlap a Queue's changes of mode, or that are held up at one of its ends.
#include <penstock/detail/access.hpp>
#include <penstock/queue.hpp>
#include <penstock/wait_post.hpp>

#include "../support/access.hpp"
#include "scenario.hpp"

namespace penstock::model::ticket_scenarios {
namespace {

using detail::TestAccess;

struct Rig : Queue<int> {
  using Queue::Queue;

  void request_session() { TestAccess::request_tickets<Queue>(*this); }
  void end_session() { set_capacity(capacity()); }
};

void a_sleeper_from_before_the_session() {
  Rig queue(1);
  together([&] { expect_ok(queue.pop().status()); },
           [&] {
             queue.request_session();
             expect_ok(queue.push(1));
           });
}

// The other thread may find one session, and take its ticket in the next.
void two_sessions() {
  Rig queue(4);
  queue.request_session();
  expect_ok(queue.push(1));
  const unsigned call = choose(4);
  int balance = 0;
  together(
      [&] {
        queue.set_capacity(3);
        queue.request_session();
        expect_ok(queue.push(2));
      },
      [&] {
        if (call < 2) expect_ok(call == 0 ? queue.push(4) : queue.try_push(4));
        balance = call < 2 ? 4 : -(call == 2 ? queue.pop() : queue.try_pop()).value();
      });
  while (const Result<int> item = queue.try_pop()) balance -= *item;
  expect(balance == -3, "each is delivered once");
}

// The thrower takes no lock after its ticket.
void the_next_session_follows_a_withdrawal() {
  struct Throws {
    operator int() const { throw std::bad_exception(); }
  };
  Rig queue(2);
  queue.request_session();
  expect(!queue.try_pop(), "it starts empty");
  together([&] { (void)or_thrown<std::bad_exception>([&] { return queue.emplace(Throws()); }); },
           [&] {
             queue.end_session();
             queue.request_session();
             expect_ok(queue.push(1));
           });
  expect(queue.size() == 1, "nothing else is pushed");
}

// The first pop may withdraw, which leaves its item to a later one.
void a_withdrawal_keeps_the_order() {
  Rig queue(3);
  queue.request_session();
  expect(!queue.try_pop(), "it starts empty");
  together([&] { expect_ok(queue.pop().status()); },
           [&] {
             const int first = queue.pop().value();
             expect(first < queue.pop().value(), "first in, first out");
           },
           [&] {
             for (const int item : {1, 2, 4}) expect_ok(queue.push(item));
           });
}

void observers_across_a_session() {
  Rig queue(3);
  together(
      [&] {
        queue.request_session();
        for (const int item : {1, 2}) expect_ok(queue.push(item)), expect_ok(queue.pop().status());
        queue.end_session();
      },
      [&] {
        if (choose(2) == 1) return expect(queue.size() <= 1, "it had that size at some moment");
        const Stats stats = queue.stats();
        expect(stats.items_out <= stats.items_in, "nothing leaves before it comes");
      });
}

void an_item_stays_as_its_session_ends() {
  Rig queue(2);
  queue.request_session();
  expect_ok(queue.push(1));
  together([&] { queue.end_session(); }, [&] { expect(queue.size() == 1, "it is inside"); });
}

// The slow pop never ends unless the other does.
void behind_a_slow_pop() {
  struct Slow {
    Slow(WaitPost& inside, WaitPost& finish) : is_inside(inside), may_finish(finish) {}
    Slow(Slow&& other) noexcept : Slow(other.is_inside, other.may_finish) {
      is_inside.set();
      (void)may_finish.wait();
    }
    WaitPost& is_inside;
    WaitPost& may_finish;
  };
  Queue<Slow> queue(1);
  WaitPost is_inside;
  WaitPost may_finish;
  expect_ok(queue.emplace(is_inside, may_finish));
  together([&] { (void)queue.pop(); },
           [&] {
             expect_ok(is_inside.wait());
             (void)queue.pop();
             may_finish.set();
           },
           [&] {
             expect_ok(is_inside.wait());
             queue.cancel();
           });
}

// The one wake-up for the room may go to a producer that then times out behind the lock.
void a_timeout_behind_the_lock() {
  Rig queue(1);
  expect_ok(queue.push(1));
  together(
      [&] {
        const detail::GuestGuard guard(detail::Access::core<Queue<int>>(queue).ring.in.lock);
        expect_ok(queue.pop().status());
      },
      [&] {
        if (queue.push(2, 1s) == Status::ok) queue.close();
      },
      [&] {
        if (queue.push(4) == Status::ok) queue.close();
      });
}

const Add added("queue/tickets",
                {
                    {"a sleeper from before the session", 2, a_sleeper_from_before_the_session},
                    {.name = "two sessions", .threads = 2, .body = two_sessions, .is_large = true},
                    {"the next session follows a withdrawal", 2,
                     the_next_session_follows_a_withdrawal},
                    {"a withdrawal keeps the order", 3, a_withdrawal_keeps_the_order},
                    {"observers across a session", 2, observers_across_a_session},
                    {"an item stays as its session ends", 2, an_item_stays_as_its_session_ends},
                });
const Add held_up("queue", {
                               {"behind a slow pop", 3, behind_a_slow_pop},
                               {"a timeout behind the lock", 3, a_timeout_behind_the_lock},
                           });

}  // namespace
}  // namespace penstock::model::ticket_scenarios
