// How many workers a run gets, on machines that are only formulas.
#include "ops/pipeline/pacer.hpp"

#include <algorithm>

#include "support/check.hpp"

namespace penstock::ops {
namespace {

struct Machine {
  double rate(std::size_t workers) const {
    return std::min({static_cast<double>(workers) / (cpu + asleep), cores / cpu, most_rate});
  }

  void run(WorkerCount& count, int intervals) const {
    for (int i = 0; i < intervals; ++i) {
      const double rows = rate(count.workers());
      const auto loads = static_cast<std::uint64_t>(rows);
      const double loading =
          is_held_by_consumer ? rows * (cpu + asleep) : static_cast<double>(count.workers());
      count.update({1, loading, rows * cpu, loads, loads, asleep > 0 ? loads : 0});
    }
  }

  double cores, cpu, asleep;  // the last two in seconds for a row
  double most_rate = 1e9;
  bool is_held_by_consumer = false;
};

TEST_CASE("workers are added while they wait for storage, and taken away when it gets quick") {
  const auto cores = GENERATE(as<std::size_t>(), 1, 2, 16);
  const Machine slow{static_cast<double>(cores), 1e-3, 5e-3};
  WorkerCount count(cores);
  slow.run(count, 10);
  CHECK(slow.rate(count.workers()) >= 0.97 * slow.rate(1024));
  CHECK(count.workers() <= 16 * cores);
  Machine{slow.cores, 1e-3, 0}.run(count, 10);
  CHECK(count.workers() == cores);
}

TEST_CASE("workers are not added for a lock, for a slow consumer, or past the limit") {
  WorkerCount behind_lock(8);
  int intervals_with_more = 0;
  for (int i = 0; i < 1000; ++i) {
    Machine{8, 1e-3, 1e-3, 1000}.run(behind_lock, 1);
    intervals_with_more += behind_lock.workers() > 8 ? 1 : 0;
  }
  CHECK(intervals_with_more < 40);

  WorkerCount behind_consumer(8);
  Machine{8, 1e-3, 5e-3, 100, true}.run(behind_consumer, 20);
  CHECK(behind_consumer.workers() == 8);

  WorkerCount endless(8);
  Machine{8, 1e-6, 1e-2}.run(endless, 50);
  CHECK(endless.workers() == WorkerCount::most);
}

}  // namespace
}  // namespace penstock::ops
