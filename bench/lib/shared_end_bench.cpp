// Threads that have a core each and share a queue's ends, with work between their calls.
#include <latch>
#include <string>
#include <thread>

#include "lib/contests.hpp"
#include "lib/throughput.hpp"

namespace penstock::bench {
namespace {

// Each thread works, pushes, works and pops, as a pool does whose tasks make more tasks.
struct Pool {
  template <class Q>
  Measure operator()() const {
    return rate([*this](std::size_t items) { return run<Q>(items); }, cores());
  }

  template <class Q>
  double run(std::size_t items) const {
    const auto queue = std::make_unique<Q>(1'000UZ);
    std::latch finished(1);
    std::vector<std::jthread> earlier;
    while (earlier.size() < earlier_threads) {
      std::latch is_done(1);
      earlier.emplace_back([&] {
        push_and_pop(*queue, 5'000, 0);
        is_done.count_down();
        finished.wait();
      });
      is_done.wait();
    }
    const std::size_t each = items / cores();
    std::atomic<std::uint64_t> sum = 0;
    const double took = race(cores(), [&](std::size_t me) {
      pin(me);
      sum += push_and_pop(*queue, each, work);
    });
    finished.count_down();
    check(sum == cores() * (each * (each + 1) / 2), "the sum of the items");
    return took;
  }

  template <class Q>
  static std::uint64_t push_and_pop(Q& queue, std::size_t count, double seconds) {
    auto&& producer = producer_of(queue);
    auto&& consumer = consumer_of(queue);
    std::uint64_t sum = 0;
    for (std::uint64_t number = 1; number <= count; ++number) {
      compute(seconds);
      producer.push(+number);
      compute(seconds);
      sum += consumer.pop();
    }
    return sum;
  }

  double work;
  std::size_t earlier_threads;  ///< have had the queue to themselves in turn, and are still alive
};

}  // namespace

void add_shared_end_contests() {
  for (const std::size_t earlier : {0U, 40U}) {
    for (const int nanos : {100, 1'000, 5'000}) {
      const std::string name = "shared_ends/" + std::to_string(nanos) + "ns" +
                               (earlier != 0 ? "/after_" + std::to_string(earlier) : "");
      add(among_queues<std::uint64_t>(name, thousands_a_second, 1, Pool{nanos * 1e-9, earlier}));
    }
  }
}

}  // namespace penstock::bench
