// DataQueue, on the host.
#include <optional>
#include <penstock/data_queue.hpp>

#include "scenario.hpp"

namespace penstock::model::data_queue_scenarios {
namespace {

struct Rig : DataQueue<int> {
  using DataQueue::DataQueue;

  Status send(int number) {
    Result<Slot> slot = reserve({sizeof number});
    if (!slot) return slot.status();
    slot->host<int>(0)[0] = number;
    return slot->commit(number);
  }

  /// 0 if it is closed.
  int receive() {
    const Result<Batch> batch = pop();
    if (!batch) return 0;
    expect(batch->device<int>(0)[0] == batch->info(), "the bytes are the batch's own");
    return batch->info();
  }
};

void order() {
  Rig queue(1);
  together(
      [&] {
        for (const int number : {1, 2, 3}) expect_ok(queue.send(number));
        queue.close();
      },
      [&] {
        for (const int number : {1, 2, 3, 0}) expect(queue.receive() == number, "they keep order");
      });
}

void close_races_reserve() {
  Rig queue(1);
  int sent = 0;
  int got = 0;
  together(
      [&] {
        while (queue.send(sent + 1) == Status::ok) ++sent;
      },
      [&] {
        queue.close();
        while (queue.receive() != 0) ++got;
      });
  expect(got == sent, "what was accepted is delivered");
}

// The first slot hides two batches, and ends by being committed or dropped.
void one_slot_uncovers_two() {
  Rig queue(3);
  Result<Rig::Slot> first = queue.reserve({});
  expect_ok(queue.send(1));
  expect_ok(queue.send(2));
  const bool commits = choose(2) == 1;
  together([&] { commits ? expect_ok(first->commit(0)) : void(first = Status::empty); },
           [&] { expect_ok(queue.pop().status()); }, [&] { expect_ok(queue.pop().status()); });
}

void a_dropped_slot_makes_room() {
  Rig queue(1);
  Result<Rig::Slot> first = queue.reserve({});
  together([&] { first = Status::empty; }, [&] { expect_ok(queue.send(1)); });
}

void more_capacity_makes_room() {
  Rig queue(1);
  expect_ok(queue.send(1));
  together([&] { queue.set_capacity(2); }, [&] { expect_ok(queue.send(2)); });
}

void stop() {
  Rig queue(1);
  const Stopper stopper;
  const bool sends = choose(2) == 1;
  together(
      [&] {
        while (stopper.survives([&] { return sends ? queue.send(1) : queue.pop().status(); })) {
        }
      },
      [&] { stopper.stop(queue); });
}

void stop_destroys_items() {
  DataQueue<Counted> queue(2);
  std::array<int, 2> alive{};
  expect_ok(queue.push(Counted(alive[0]), {}));
  const bool pushes = choose(2) == 1;
  together([&] { (void)(pushes ? queue.push(Counted(alive[1]), {}) : queue.pop().status()); },
           [&] { queue.cancel(); });
  expect(alive == std::array{0, 0}, "each item is destroyed once");
}

void observers() {
  Rig queue(1);
  together([&] { expect_ok(queue.send(1)), expect(queue.receive() == 1, "it arrives"); },
           [&] {
             const Stats stats = queue.stats();
             expect(stats.items_out <= stats.items_in, "nothing leaves before it comes");
           });
}

const Add added("data_queue", {
                                  {"order", 2, order},
                                  {"close races reserve", 2, close_races_reserve},
                                  {"one slot uncovers two", 3, one_slot_uncovers_two},
                                  {"a dropped slot makes room", 2, a_dropped_slot_makes_room},
                                  {"more capacity makes room", 2, more_capacity_makes_room},
                                  {"cancel and fail", 2, stop},
                                  {"cancel destroys items", 2, stop_destroys_items},
                                  {"observers", 2, observers},
                              });

}  // namespace
}  // namespace penstock::model::data_queue_scenarios
