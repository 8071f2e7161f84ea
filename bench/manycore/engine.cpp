// The ops' Engine on the simulated machine: the share that it keeps of what the work alone allows.
//
// Rows take a time from half the mean to one and a half times it. One more core consumes.
#include "ops/pipeline/engine.hpp"

#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <cstdlib>

#include "manycore/machine.hpp"
#include "ops/core/random.hpp"
#include "ops/pipeline/channel_outlet.hpp"
#include "ops/pipeline/mappable_leaf_op.hpp"

namespace manycore {
namespace {

using namespace penstock::ops;

constexpr std::size_t workers = 48;

struct Working final : Source {
  explicit Working(double mean) : nanos(mean) {}

  std::uint64_t size() const override { return 1'281'167; }
  void load(std::uint64_t id, TensorRow& row) const override {
    work(nanos * (0.5 + Random(id).uniform()));
    row.push_back(Tensor::scalar(id));
  }

  double nanos;
};

// It prints and ends the process, since the machine runs once in each.
[[noreturn]] void measure(double nanos, std::size_t batch_size, Placement placement) {
  const double warm_up = 5e6 + 20 * nanos;
  const double end = 25e6 + 400 * nanos;
  const BatchOp batches(MappableLeafOp(Working(nanos)), {.size = batch_size});
  Channel<> channel(1);
  ChannelOutlet outlet(batches, channel, Capacity::from_prefetch, 4);
  std::array<penstock::WaitPost, workers> starts;
  starts[0].set();
  Engine engine(batches, {.workers = workers}, placement, outlet,
                [&](int id) { starts.at(static_cast<std::size_t>(id)).set(); });

  double first = 0;
  double last = 0;
  double rows = 0;
  run({}, workers + 1, end, [&](int core) {
    if (core != workers) {
      (void)starts.at(static_cast<std::size_t>(core)).wait();
      return engine.work(core, {});
    }
    for (std::uint64_t next = 0;;) {
      const auto batch = channel.pop();
      for (const std::uint64_t id : batch->device<std::uint64_t>(0)) {
        if (id != next++) std::abort();
      }
      last = now();
      if (first != 0) rows += static_cast<double>(batch->info().rows);
      if (first == 0 && last > warm_up) first = last;
    }
  });
  std::printf("%8.0f %6zu  %-10s %6.3f\n", nanos / 1e3, batch_size,
              placement == Placement::beforehand ? "beforehand" : "collated",
              rows * nanos / workers / (last - first));
  (void)std::fflush(stdout);
  _exit(0);
}

}  // namespace
}  // namespace manycore

int main() try {
  using penstock::ops::Placement;
  std::puts("Simulated: 48 workers\nus a row  batch  placement   share");
  (void)std::fflush(stdout);
  for (const double nanos : {1e6, 1e5, 2e4, 5e3}) {
    for (const std::size_t batch_size : {32U, 256U}) {
      for (const Placement placement : {Placement::beforehand, Placement::collated}) {
        if (fork() == 0) manycore::measure(nanos, batch_size, placement);
        if (int status = 0; wait(&status) < 0 || status != 0)
          throw std::runtime_error("a run failed");
      }
    }
  }
} catch (const std::exception& error) {
  (void)std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
