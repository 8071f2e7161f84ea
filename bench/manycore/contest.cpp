#include "manycore/contest.hpp"

#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <numeric>
#include <span>
#include <stdexcept>

#include "manycore/contestants.hpp"

namespace manycore {
namespace {

constexpr double warm_up = 2e6;
constexpr double end = 6e6;

// What one core did after the warm-up: its calls if it produces, and otherwise its items.
struct alignas(128) Count {
  double value;
};
using Counts = std::array<Count, most_cores>;

void work_about(double mean, std::uint64_t& random) {
  random = random * 6364136223846793005 + 1442695040888963407;
  if (mean != 0) work(mean * (0.5 + static_cast<double>(random >> 40) / (1 << 24)));
}

void take_part(Mapped& mapped, const Job job, std::size_t core, double& count) {
  std::uint64_t random = core;
  const auto counted = [&](Item item) {
    if (core < job.producers) work_about(job.work, random);
    if (now() > warm_up) count += static_cast<double>(item);
    return item;
  };
  if (core < job.producers) return mapped.map.work(core, counted);
  const std::size_t consumer = core - job.producers;
  while (consumer < job.consumers ? counted(*mapped.out.pop(consumer)) == 1
                                  : mapped.in.push(1) == penstock::Status::ok) {
  }
  std::abort();
}

template <class Q>
[[noreturn]] void take_part(Q& queue, const Job job, std::size_t core, double& count) {
  const bool produces = core < job.producers;
  const std::size_t id = produces ? core : core - job.producers;
  const bool works =
      (produces ? job.producers : job.consumers) >= std::max(job.producers, job.consumers);
  for (std::uint64_t random = core;;) {
    if constexpr (requires { queue.claim(id); }) {
      if (produces) queue.claim(id);
    }
    if (works) work_about(job.work, random);
    Item moved = 1;
    if (produces) {
      queue.push(id);
    } else {
      moved = queue.pop(id);
      if (moved == 0 || moved > Bulk::Items().size()) std::abort();
    }
    if (now() > warm_up) count += static_cast<double>(moved);
  }
}

Figures figures_of(std::span<const Count> side) {
  const double sum = std::ranges::fold_left(
      side, 0.0, [](double so_far, const Count& one) { return so_far + one.value; });
  const double least = std::ranges::min(side, {}, &Count::value).value;
  return {1e3 * sum / (end - warm_up), least * static_cast<double>(side.size()) / sum};
}

// In a child, since the machine runs once in a process.
template <class Q>
Figures measure(const Job& job) {
  void* const shared =
      mmap(nullptr, sizeof(Counts), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (shared == MAP_FAILED) throw std::bad_alloc();
  Counts& counts = *static_cast<Counts*>(shared);
  const pid_t child = fork();
  if (child == 0) {
    const auto queue = std::make_unique<Q>(Sizes{job.producers, job.consumers, job.capacity});
    const std::size_t feeders = std::same_as<Q, Mapped> ? 1 : 0;
    run(job.costs, static_cast<int>(job.producers + job.consumers + feeders), end, [&](int core) {
      const auto index = static_cast<std::size_t>(core);
      take_part(*queue, job, index, counts[index].value);
    });
    _exit(0);
  }
  int status = 0;
  if (child < 0 || wait(&status) < 0 || status != 0) throw std::runtime_error("a run failed");
  const Figures in = figures_of(std::span(counts).first(job.producers));
  const Figures out = figures_of(std::span(counts).subspan(job.producers, job.consumers));
  munmap(shared, sizeof(Counts));
  return {out.rate, std::min(in.fairness, out.fairness)};
}

}  // namespace

Figures measure(Contestant contestant, const Job& job) {
  switch (contestant) {
    case Contestant::tickets: return measure<Tickets>(job);
    case Contestant::queue: return measure<Single>(job);
    case Contestant::bulk: return measure<Bulk>(job);
    case Contestant::round_robin: return measure<Ordered<penstock::Deal::round_robin>>(job);
    case Contestant::on_demand: return measure<Ordered<penstock::Deal::on_demand>>(job);
    case Contestant::map_ordered: return measure<Mapped>(job);
  }
  std::unreachable();
}

}  // namespace manycore
