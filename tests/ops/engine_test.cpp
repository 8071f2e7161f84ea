// The Engine: its two ways of placing rows, sequential sources, padding and named columns.
#include <mutex>
#include <thread>

#include "ops/numbers.hpp"
#include "ops/pipeline/map_op.hpp"
#include "ops/pipeline/mappable_leaf_op.hpp"
#include "support/check.hpp"

namespace penstock::ops {
namespace {

// All that a run delivers, in words.
std::string transcript_of(const BatchOp& op, const RunOptions& run) {
  DataQueueOp feed(op, run);
  std::string text;
  try {
    for (auto batch = feed.pop(); batch.status() != Status::closed; batch = feed.pop()) {
      if (!batch) {
        text += "end\n";
        continue;
      }
      const BatchInfo& info = batch->info();
      text +=
          formatted("{}.{} {} {} {} to {}\n", info.epoch, info.index, to_string(info.columns[0]),
                    batch->device<std::int64_t>(0), info.ids, info.next.position);
    }
  } catch (const std::exception& error) {
    text += error.what();
  }
  return text;
}

TEST_CASE("rows placed beforehand make the batches that collating them would") {
  Random random(11);
  for (int round = 0; round < 400; ++round) {
    const std::uint64_t rows = 1 + random.below(120);
    const std::uint64_t bad = random.below(3 * rows);
    const std::uint64_t odd = random.below(4 * rows);
    const MappableLeafOp leaf(Numbers(rows,
                                      [=](std::uint64_t id, TensorRow& row) {
                                        if (id % 16 == 3) std::this_thread::yield();
                                        if (id == bad) throw BadRow("rotten");
                                        if (id == odd) row.push_back(Tensor::scalar(1));
                                      }),
                              RandomSampler(rows, random.bits()));
    BatchOptions options{.size = 1 + random.below(20), .drop_last = random.below(3) == 0};
    if (random.below(2) == 0 && !options.drop_last && options.size > 1)
      options.count = std::min(rows / options.size + 1, rows);
    const BatchOp direct(leaf, options);
    const BatchOp collated(MapOp(leaf, [](TensorRow&, Random&) {}), options);
    const std::uint64_t skipped = random.below(direct.size() + 1);
    const RunOptions run{.workers = 1 + random.below(6),
                         .epochs = 3,
                         .start = {1, direct.start_of(skipped), skipped},
                         .prefetch = 1 + random.below(3)};
    CAPTURE(round, rows, bad, odd, options.size, options.drop_last, skipped);
    REQUIRE(placement_for(direct, run) == Placement::beforehand);
    REQUIRE(placement_for(collated, run) == Placement::collated);
    // The collator leaves out a short last batch without a look at its rows.
    if (options.drop_last && (bad < rows || odd < rows) && rows % options.size != 0) continue;
    REQUIRE(transcript_of(direct, run) == transcript_of(collated, run));
  }
}

struct InOrder final : Source {
  std::uint64_t size() const override { return 500; }
  bool is_sequential() const override { return true; }
  void load(std::uint64_t id, TensorRow& row) const override {
    asked.push_back(static_cast<std::int64_t>(id));  // a race, unless the calls take turns
    row.push_back(Tensor::scalar(asked.back()));
  }

  mutable Values asked;
};

TEST_CASE("a sequential source is asked for each row once, in the epochs' order") {
  const auto source = std::make_shared<InOrder>();
  const MapOp slow(
      MappableLeafOp(source, RandomSampler(500)),
      [](TensorRow&, Random&) { std::this_thread::yield(); }, 0, "slow",
      GENERATE(Drops::maybe, Drops::never));
  DataQueueOp feed(BatchOp(slow, {.size = 24}), {.workers = 5, .epochs = 3});
  std::vector<Values> batches;
  for (int epoch = 0; epoch < 3; ++epoch) drain(feed, batches);
  feed.stop();
  CHECK(source->asked.size() == 1500);
  CHECK(source->asked == Values(std::from_range, std::views::join(batches)));
}

TEST_CASE("a function that says it drops no row may not") {
  const MapOp liar(
      MappableLeafOp(Numbers(9)), [](TensorRow& row, Random&) { row.clear(); }, 0, "liar",
      Drops::never);
  CHECK_THROWS_WITH(batches_of(BatchOp(liar, {})),
                    test::ContainsSubstring("liar has dropped a row"));
}

// Row n has n x (3 - n) times the number n, and its name.
struct Ragged final : Source {
  std::uint64_t size() const override { return 3; }
  const Schema& schema() const override { return *columns; }
  void load(std::uint64_t id, TensorRow& row) const override {
    const auto n = static_cast<std::int16_t>(id);
    std::ranges::fill(
        row.emplace_back(DataType::int16, Shape{n, 3 - n}).mutable_values<std::int16_t>(), n);
    row.push_back(Tensor::of_string(name_of(id)));
  }

  std::shared_ptr<Schema> columns =
      std::make_shared<Schema>(std::vector<Column>{{"grid"}, {"name"}});
};

TEST_CASE("rows are padded at the end of each axis, and strings stay on the host") {
  const MappableLeafOp leaf{Ragged()};
  const auto batch = DataQueueOp(BatchOp(leaf, {.pad = -1, .with_index = true})).pop();
  CHECK(to_string(batch->info().columns[0]) == "int16[3, 2, 3]");
  CHECK(std::ranges::equal(
      batch->device<std::int16_t>(0),
      std::array{-1, -1, -1, -1, -1, -1, 1, 1, -1, -1, -1, -1, 2, -1, -1, 2, -1, -1}));
  CHECK(batch->info().strings[1] == std::vector<std::string>{"row 0", "row 1", "row 2"});
  CHECK(batch->info().schema->find("name") == 1);
  CHECK(std::ranges::equal(batch->device<std::int64_t>(2), std::array{0, 1, 2}));

  const auto error_with = [&](const BatchOptions& options) {
    return transcript_of(BatchOp(leaf, options), {});
  };
  CHECK(error_with({}) ==
        "cannot batch row 1 with row 0: its column grid is int16[1, 2], and that row's is "
        "int16[0, 3]; set pad to pad them");
  CHECK(error_with({.pad = 0.5}) == "the column grid is int16, and cannot be padded with 0.5");
  CHECK(error_with({.column_pads = {{"gird", 0}}}) ==
        "pad names the column gird, but the columns are grid, name");
}

TEST_CASE("a worker that is stuck holds up only the batches from its own on") {
  WaitPost release;
  const MappableLeafOp leaf(Numbers(1000, [&](std::uint64_t id, TensorRow&) {
    if (id == 40) (void)release.wait();
  }));
  DataQueueOp feed(BatchOp(leaf, {.size = 8}), {.workers = 3});
  for (int batch = 0; batch < 5; ++batch) CHECK(feed.pop());
  release.set();
  std::vector<Values> rest;
  drain(feed, rest);
  CHECK(rest.size() == 120);
}

}  // namespace
}  // namespace penstock::ops
