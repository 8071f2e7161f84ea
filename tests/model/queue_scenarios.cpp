// Queue, with each Sharing that a scenario's threads allow.
#include <array>
#include <memory>
#include <penstock/queue_list.hpp>
#include <penstock/wait_post.hpp>

#include "../support/access.hpp"
#include "scenario.hpp"

namespace penstock::model::queue_scenarios {
namespace {

// In a contended scenario, the queue has a session of tickets, or its first call begins one.
template <class T, Sharing sharing>
void contend_for(Queue<T, sharing>& queue) {
  if (!is_contended) return;
  detail::TestAccess::request_tickets(queue);
  if (choose(2) == 1) expect(queue.try_pop().status() == Status::empty, "it starts empty");
}

// Items are powers of two, so that a sum says which were seen, and that none was seen twice.
template <Sharing sharing>
struct Scenarios {
  struct Q : Queue<int, sharing> {
    // In some runs it has been in use: this thread has the bias, and its fences are asymmetric.
    explicit Q(std::size_t capacity) : Queue<int, sharing>(capacity, capacity + 1) {
      for (unsigned turn = is_contended ? 0 : 2 * choose(2); turn != 0; --turn) {
        expect_ok(this->push(0));
        expect_ok(this->pop().status());
      }
      contend_for<int, sharing>(*this);
    }

    int accepted(int item, const Wait& wait = {}) {
      return this->push(item, wait) == Status::ok ? item : 0;
    }

    int drain() {
      int sum = 0;
      for (const int item : *this) sum += item;
      return sum;
    }

    int what_is_left() {
      this->close();
      return drain();
    }
  };

  static void order() {
    Q queue(1 + choose(2));
    together(
        [&] {
          for (const int item : {1, 2, 4}) expect_ok(queue.push(item));
        },
        [&] {
          for (const int item : {1, 2, 4})
            expect(queue.pop().value() == item, "first in, first out");
        });
  }

  // A large item leaves the ring no spare slots, so each one is used again at once.
  static void slot_reuse() {
    using Large = std::array<int, 33>;
    Queue<Large, sharing> queue(1);
    contend_for(queue);
    together(
        [&] {
          for (const int item : {1, 2}) expect_ok(queue.push(Large{item}));
        },
        [&] {
          for (const int item : {1, 2}) expect(queue.pop().value()[0] == item, "it is intact");
        });
  }

  static void bulk() {
    Q queue(2);
    const std::array sent{1, 2, 4};
    std::array<int, 3> got{};
    together(
        [&] {
          for (std::size_t n = 0; n < 3;) n += queue.pop_many(&got[n], 3 - n).count;
        },
        [&] { expect(queue.push_many(sent.begin(), sent.end()).count == 3, "all are pushed"); });
    expect(got == sent, "first in, first out");
  }

  static void push_then_close() {
    Q queue(1);
    together([&] { expect(queue.drain() == 1, "the item comes before the end"); },
             [&] {
               expect_ok(queue.push(1));
               queue.close();
             });
  }

  static void close_races_push() {
    Q queue(1);
    int sent = 0;
    int got = 0;
    together([&] { sent = queue.accepted(1), sent += queue.accepted(2); },
             [&] { got = queue.what_is_left(); });
    expect(got == sent, "what was accepted is delivered");
  }

  static void close_races_both() {
    Q queue(1);
    int sent = 0;
    int got = 0;
    together([&] { sent = queue.accepted(1), sent += queue.accepted(2); },
             [&] { got = queue.drain(); }, [&] { queue.close(); });
    expect(got == sent, "what was accepted is delivered");
  }

  static void stop() {
    Q queue(1);
    const Stopper stopper;
    const bool pushes = choose(2) == 1;
    together(
        [&] {
          while (stopper.survives([&] { return pushes ? queue.push(1) : queue.pop().status(); })) {
          }
        },
        [&] { stopper.stop(queue); });
  }

  static void stop_destroys_items() {
    Queue<Counted, sharing> queue(2);
    contend_for(queue);
    std::array<int, 2> alive{};
    expect_ok(queue.emplace(alive[0]));
    const bool pushes = choose(2) == 1;
    together([&] { (void)(pushes ? queue.push(Counted(alive[1])) : queue.pop().status()); },
             [&] { queue.cancel(); });
    expect(alive == std::array{0, 0}, "each item is destroyed once");
  }

  static void timeouts() {
    Q queue(1);
    int sent = 0;
    int got = 0;
    together([&] { sent = queue.accepted(1, 1s), sent += queue.accepted(2, 1s); },
             [&] { got = queue.pop(1s).value_or(0); });
    expect(got + queue.what_is_left() == sent, "a timeout loses nothing");
  }

  static void token() {
    Q queue(1);
    StopSource source;
    together(
        [&] { expect(queue.pop(source.token()).status() == Status::cancelled, "it is released"); },
        [&] { source.request_stop(); });
  }

  static void grow() {
    Q queue(1);
    together(
        [&] {
          expect_ok(queue.push(1));
          expect_ok(queue.push(2));
          expect(queue.try_push(4) == Status::full, "the capacity is exact");
        },
        [&] { queue.set_capacity(2); });
  }

  static void shrink() {
    Q queue(2);
    together(
        [&] {
          for (const int item : {1, 2, 4}) expect_ok(queue.push(item));
        },
        [&] {
          queue.set_capacity(1);
          for (const int item : {1, 2}) expect(queue.pop().value() == item, "the order is kept");
        });
    expect(queue.try_push(8) == Status::full, "the new capacity holds");
  }

  static void observers() {
    Q queue(1);
    together(
        [&] {
          for (const int item : {1, 2}) {
            expect_ok(queue.push(item));
            expect_ok(queue.try_pop().status());
          }
        },
        [&] {
          const Stats stats = queue.stats();
          expect(stats.items_out <= stats.items_in, "nothing leaves before it comes");
          expect(queue.size() <= 1, "the size is within the capacity");
        });
  }

  static void size() {
    Q queue(2);
    expect_ok(queue.push(1));
    together(
        [&] {
          for (const int item : {2, 4})
            expect_ok(queue.push(item)), expect_ok(queue.pop().status());
        },
        [&] {
          const std::size_t size = queue.size();
          expect(size == 1 || size == 2, "it had that size at some moment");
        });
  }

  static void two_try_pushes() {
    Q queue(2);
    together([&] { expect_ok(queue.try_push(1)); }, [&] { expect_ok(queue.try_push(2)); });
    expect(queue.what_is_left() == 3, "both are inside");
  }

  static void producers_take_turns() {
    Q queue(5);
    if (choose(2) == 1) slow_the_clock();
    together(
        [&] { expect_ok(queue.push(1)), expect_ok(queue.push(2)); },
        [&] { expect_ok(queue.push(4)), expect_ok(queue.push(8)), expect_ok(queue.push(16)); });
    expect(queue.what_is_left() == 31, "each is inside once");
  }

  static void two_producers() {
    Q queue(1);
    if (choose(2) == 1) slow_the_clock();
    int got = 0;
    together([&] { expect_ok(queue.push(1)), expect_ok(queue.push(2)); },
             [&] { expect_ok(queue.push(4)), expect_ok(queue.push(8)); },
             [&] {
               for (int i = 0; i < 4; ++i) got += queue.pop().value();
             });
    expect(got == 15, "each is delivered once");
  }

  static void two_consumers() {
    Q queue(1 + choose(2));
    if (choose(2) == 1) slow_the_clock();
    std::array<int, 2> got{};
    together([&] { got[0] = queue.pop().value(), got[0] += queue.pop().value(); },
             [&] { got[1] = queue.pop().value(); },
             [&] {
               for (const int item : {1, 2, 4}) expect_ok(queue.push(item));
             });
    expect(got[0] + got[1] == 7, "each is delivered once");
  }

  // The one wake-up for the item may go to the consumer that is leaving.
  template <bool by_token>
  static void one_consumer_gives_up() {
    Q queue(1);
    StopSource source;
    together(
        [&] {
          if (queue.pop(by_token ? Wait(source.token()) : Wait(1s))) queue.close();
        },
        [&] { (void)queue.pop(); },
        [&] {
          expect_ok(queue.push(1));
          if (by_token) source.request_stop();
        });
  }

  // So may the one for the room go to a producer whose item cannot be made.
  static void one_producer_throws() {
    struct Throws {
      operator int() const { throw std::bad_exception(); }
    };
    Q queue(1);
    expect_ok(queue.push(1));
    together(
        [&] {
          const Status status =
              or_thrown<std::bad_exception>([&] { return queue.emplace(Throws()); });
          expect(status != Status::ok, "nothing is pushed");
        },
        [&] {
          expect_ok(queue.push(2));
          queue.close();
        },
        [&] { expect(queue.pop().value() == 1, "first in, first out"); });
    expect(queue.drain() == 2, "the other item is inside");
  }

  // One pop gives up on the first item, as the other may be taking the second.
  static void no_item_is_passed_over() {
    Q queue(2);
    std::array<int, 2> got{};
    together([&] { got[0] = queue.pop(1s).value_or(0); }, [&] { got[1] = queue.pop().value(); },
             [&] {
               for (const int item : {1, 2}) expect_ok(queue.push(item));
             });
    expect(got[0] != 0 || got[1] == 1, "no item is passed over");
  }

  // Each pops only after its own push, so neither may be told that there is nothing.
  static void tries_tell_the_truth() {
    Q queue(2);
    const auto push_and_pop = [&] {
      expect_ok(queue.try_push(1));
      expect_ok(queue.try_pop().status());
    };
    together(push_and_pop, push_and_pop);
  }

  static void destroyed_once_closed() {
    auto queue = std::make_unique<Q>(1);
    together([&] { expect(std::unique_ptr(std::move(queue))->drain() == 1, "the item comes"); },
             [raw = queue.get()] {
               expect_ok(raw->push(1));
               raw->close();
             });
  }

  // The slow call never ends unless the other does.
  static void behind_a_slow_call() {
    Q queue(2);
    WaitPost is_inside;
    WaitPost may_finish;
    struct Slow {
      operator int() const {
        is_inside.set();
        expect_ok(may_finish.wait());
        return 1;
      }
      WaitPost& is_inside;
      WaitPost& may_finish;
    };
    together([&] { (void)queue.emplace(Slow{is_inside, may_finish}); },
             [&] {
               expect_ok(is_inside.wait());
               // A pop that finds no item ends a session, and then waits for the slow call.
               (void)(is_contended ? queue.pop().status() : queue.push(2));
               may_finish.set();
             },
             [&] {
               expect_ok(is_inside.wait());
               queue.cancel();
             });
  }

  // The one wake-up for the lock, or for the room, may go to the producer that is leaving.
  static void one_producer_times_out() {
    Q queue(3);
    int sent = 0;
    together([&] { expect_ok(queue.push(1)); }, [&] { sent = queue.accepted(2, 1s); },
             [&] { expect_ok(queue.push(4)); });
    expect(queue.what_is_left() == 5 + sent, "each is inside once");
  }

  static void two_by_two() {
    Q queue(1);
    if (choose(2) == 1) slow_the_clock();
    std::array<int, 2> got{};
    together([&] { expect_ok(queue.push(1)); }, [&] { expect_ok(queue.push(2)); },
             [&] { got[0] = queue.pop().value(); }, [&] { got[1] = queue.pop().value(); });
    expect(got[0] + got[1] == 3, "each is delivered once");
  }

  static std::vector<Scenario> all() {
    std::vector<Scenario> list{
        {"order", 2, order},
        {"slot reuse", 2, slot_reuse},
        {"bulk", 2, bulk},
        {"push, then close", 2, push_then_close},
        {"close races push", 2, close_races_push},
        {"close races push and pop", 3, close_races_both},
        {"cancel and fail", 2, stop},
        {"cancel destroys items", 2, stop_destroys_items},
        {"timeouts", 2, timeouts},
        {"stop token", 2, token},
        {"grow", 2, grow},
        {"shrink", 2, shrink},
        {"observers", 2, observers},
        {"size", 2, size},
        {"destroyed once closed", 2, destroyed_once_closed},
    };
    if (sharing == Sharing::mpmc || sharing == Sharing::mpsc) {
      list.push_back({"two try_pushes", 2, two_try_pushes});
      list.push_back({"producers take turns", 2, producers_take_turns});
      list.push_back({"two producers", 3, two_producers});
      list.push_back({"one producer times out", 3, one_producer_times_out});
      list.push_back({"one producer throws", 3, one_producer_throws});
      list.push_back({.name = "behind a slow call",
                      .threads = 3,
                      .body = behind_a_slow_call,
                      .is_large = true});
    }
    if (sharing == Sharing::mpmc || sharing == Sharing::spmc) {
      list.push_back({"two consumers", 3, two_consumers});
      list.push_back({"one consumer is stopped", 3, one_consumer_gives_up<true>});
      list.push_back({.name = "one consumer times out",
                      .threads = 3,
                      .body = one_consumer_gives_up<false>,
                      .is_large = true});
    }
    if (sharing == Sharing::mpmc) {
      list.push_back({"tries tell the truth", 2, tries_tell_the_truth});
      list.push_back({.name = "no item is passed over",
                      .threads = 3,
                      .body = no_item_is_passed_over,
                      .is_large = true});
      list.push_back({"two by two", 4, two_by_two});
    }
    return list;
  }
};

void list_changes() {
  QueueList<int> list(0, 1);
  const bool removes = choose(2) == 1;
  together(
      [&] {
        if (list.size() != 0) expect_ok(list[0].try_push(1));
      },
      [&] {
        list.add();
        if (removes) list.add(), list.remove_last();
      });
}

const Add list("queue_list", {{"add and remove", 2, list_changes}});
const Add mpmc("queue/mpmc", Scenarios<Sharing::mpmc>::all());
const Add mpmc_tickets("queue/mpmc/tickets", contended(Scenarios<Sharing::mpmc>::all()));
const Add mpsc_tickets("queue/mpsc/tickets", contended(Scenarios<Sharing::mpsc>::all()));
const Add spsc("queue/spsc", Scenarios<Sharing::spsc>::all());
const Add mpsc("queue/mpsc", Scenarios<Sharing::mpsc>::all());
const Add spmc("queue/spmc", Scenarios<Sharing::spmc>::all());

}  // namespace
}  // namespace penstock::model::queue_scenarios
