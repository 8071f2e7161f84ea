// The ops beside a plain loop: shuffled, normalized batches of Fashion-MNIST.
#include <benchmark/benchmark.h>

#include <algorithm>
#include <filesystem>
#include <numeric>
#include <random>
#include <thread>

#include "contest/threads.hpp"
#include "lib/contests.hpp"
#include "ops/core/random.hpp"
#include "ops/pipeline/data_queue_op.hpp"
#include "ops/pipeline/mappable_leaf_op.hpp"
#include "ops/sources/idx_source.hpp"

namespace penstock::bench {
namespace {

constexpr const char* fashion_mnist = "/usr/share/datasets/fashion-mnist";
constexpr std::size_t rows = 60'000;
constexpr std::size_t pixels = std::size_t{28} * 28;
constexpr std::int64_t label_sum = 45 * rows / 10;

const std::shared_ptr<ops::IdxSource>& source() {
  static const auto loaded = std::make_shared<ops::IdxSource>(fashion_mnist);
  return loaded;
}

Measure through_the_ops(std::size_t batch_size, std::size_t workers) {
  const auto run = [=](std::size_t count) {
    const ops::BatchOp batches(ops::MappableLeafOp(source(), ops::RandomSampler(rows)),
                               {.size = batch_size, .normalize = true});
    const double start = seconds_now();
    ops::DataQueueOp feed(batches, {.workers = workers, .epochs = count / rows});
    for (std::size_t done = 0; done < count; done += rows) {
      std::int64_t sum = 0;
      while (const auto batch = feed.pop()) {
        for (const std::int64_t label : batch->device<std::int64_t>(1)) sum += label;
      }
      check(sum == label_sum, "the labels");
    }
    return seconds_now() - start;
  };
  return rate(run, rows, 0.1);
}

Measure plain_loop(std::size_t batch_size) {
  const auto run = [=](std::size_t count) {
    std::vector<const std::uint8_t*> images(rows);
    std::vector<std::int64_t> labels(rows);
    for (std::size_t id = 0; id < rows; ++id) {
      ops::TensorRow row;
      source()->load(id, row);
      images[id] = row[0].values<std::uint8_t>().data();
      labels[id] = row[1].values<std::int64_t>()[0];
    }
    const std::uint8_t* const all = images[0];
    std::vector<std::uint32_t> order(rows);
    std::iota(order.begin(), order.end(), 0);
    std::vector<float> batch(batch_size * pixels);
    std::vector<std::int64_t> batch_labels(batch_size);
    std::mt19937 random(static_cast<unsigned>(count));
    const double start = seconds_now();
    for (std::size_t done = 0; done < count; done += rows) {
      std::shuffle(order.begin(), order.end(), random);
      std::int64_t sum = 0;
      for (std::size_t first = 0; first < rows; first += batch_size) {
        for (std::size_t i = 0; i < std::min(batch_size, rows - first); ++i) {
          const std::uint8_t* const image = all + order[first + i] * pixels;
          std::transform(image, image + pixels, &batch[i * pixels], [](std::uint8_t pixel) {
            return static_cast<float>(pixel) * (1 / 255.0F);
          });
          sum += batch_labels[i] = labels[order[first + i]];
        }
        benchmark::ClobberMemory();
      }
      check(sum == label_sum, "the labels");
    }
    return seconds_now() - start;
  };
  return rate(run, rows, 0.1);
}

// Each row sleeps, as for storage, and then computes for about as long as a photo's decoding takes.
struct Waiting final : ops::Source {
  explicit Waiting(std::chrono::microseconds read) : read_time(read) {}

  std::uint64_t size() const override { return 1'000'000; }
  void load(std::uint64_t id, ops::TensorRow& row) const override {
    std::this_thread::sleep_for(read_time);
    std::uint64_t bits = id;
    for (int step = 0; step < 200'000; ++step) bits = ops::mix(bits, 0);
    row.push_back(ops::Tensor::scalar(bits));
  }

  std::chrono::microseconds read_time;
};

// After the first half second.
Measure with_workers(std::optional<std::size_t> workers, std::chrono::microseconds read_time) {
  return [=] {
    ops::DataQueueOp feed(ops::BatchOp(ops::MappableLeafOp(Waiting(read_time)), {.size = 16}),
                          {.workers = workers});
    const auto rows_within = [&](double seconds) {
      const double start = seconds_now();
      std::size_t count = 0;
      while (seconds_now() < start + seconds) count += feed.pop()->info().rows;
      return static_cast<double>(count) / (seconds_now() - start);
    };
    rows_within(0.5);
    return rows_within(1);
  };
}

void add_tuning_contests() {
  for (const int read_time : {0, 5'000}) {
    const std::chrono::microseconds time(read_time);
    Contest contest{"feed/tuned_workers/read_" + std::to_string(read_time) + "us",
                    thousands_a_second,
                    0.95,
                    with_workers(std::nullopt, time),
                    {}};
    for (const std::size_t each : {1U, 4U, 8U, 16U}) {
      const std::size_t workers = each * ops::usable_cores();
      contest.peers.push_back({std::to_string(workers) + " workers", with_workers(workers, time)});
    }
    add(std::move(contest));
  }
}

}  // namespace

void add_feed_contests() {
  add_tuning_contests();
  if (!std::filesystem::exists(fashion_mnist)) return;
  for (const std::size_t batch : {256U, 8U, 4'096U}) {
    for (const std::size_t workers : {ops::usable_cores(), std::size_t{1}, std::size_t{7}}) {
      add({"feed/batch_" + std::to_string(batch) + "/workers_" + std::to_string(workers),
           millions_a_second,
           batch == 256 && workers == ops::usable_cores() ? 1.0 : 0.0,
           through_the_ops(batch, workers),
           {{"plain loop", plain_loop(batch)}}});
    }
  }
}

}  // namespace penstock::bench
