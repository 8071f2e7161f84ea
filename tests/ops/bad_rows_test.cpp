// Rows that are dropped, skipped or fatal, and runs that start in the middle.
#include <filesystem>
#include <mutex>
#include <set>

#include "ops/numbers.hpp"
#include "ops/pipeline/map_op.hpp"
#include "ops/pipeline/mappable_leaf_op.hpp"
#include "ops/sampling/samplers.hpp"
#include "ops/sampling/shard.hpp"
#include "ops/trace/bottleneck.hpp"
#include "support/check.hpp"
#include "support/items.hpp"

namespace penstock::ops {
namespace {

using namespace std::chrono_literals;
using test::ContainsSubstring;
using Batches = std::vector<Values>;

MappableLeafOp with_bad_rows(std::uint64_t rows, const std::set<std::uint64_t>& bad) {
  return MappableLeafOp(Numbers(rows, [bad](std::uint64_t id, TensorRow&) {
    if (bad.contains(id)) throw BadRow("rotten");
  }));
}

std::size_t some_workers() { return GENERATE(as<std::size_t>(), 1, 2, 7); }

TEST_CASE("later rows fill in for those that a MapOp drops") {
  const MapOp thirds(MappableLeafOp(Numbers(1000)), [](TensorRow& row, Random&) {
    if (row.id % 3 != 0 || (row.id > 300 && row.id < 600)) row.clear();
  });
  const RunOptions run{.workers = some_workers()};
  Values kept;
  RowStream stream = thirds.run(run);
  for (const TensorRow& row : stream.epoch()) kept.push_back(row[0].values<std::int64_t>()[0]);
  REQUIRE(kept.size() == 235);
  Batches expected;
  for (std::size_t i = 0; i < kept.size(); ++i)
    (i % 16 == 0 ? expected.emplace_back() : expected.back()).push_back(kept[i]);
  CHECK(batches_of(BatchOp(thirds, {.size = 16}), run) == expected);
  expected.pop_back();
  CHECK(batches_of(BatchOp(thirds, {.size = 16, .drop_last = true}), run) == expected);
}

TEST_CASE("a MapOp's draws depend on its seed, the epoch and the row alone") {
  const auto draws = [](std::uint64_t seed, std::uint64_t epoch, const Shared<Sampler>& sampler,
                        std::size_t workers) {
    const auto draw = [](TensorRow& row, Random& random) {
      row[0] = Tensor::scalar(static_cast<std::int64_t>(random.bits()));
    };
    const BatchOp op(MapOp(MappableLeafOp(Numbers(50), sampler), draw, seed), {});
    const Values all =
        batches_of(op, {.workers = workers, .epochs = epoch + 1, .start = {epoch, 0, 0}}).at(0);
    return std::set(all.begin(), all.end());
  };
  auto usual = draws(0, 0, SequentialSampler(50), 1);
  CHECK(draws(0, 0, RandomSampler(50), 7) == usual);
  usual.merge(draws(1, 0, SequentialSampler(50), 1));
  usual.merge(draws(0, 1, SequentialSampler(50), 1));
  CHECK(usual.size() == 150);
}

TEST_CASE("chained MapOps draw independently, and so do the repeats of a row on any rank") {
  std::mutex mutex;
  std::set<std::uint64_t> draws;
  const auto draw = [&](TensorRow&, Random& random) {
    const std::lock_guard lock(mutex);
    draws.insert(random.bits());
  };
  const auto kind = GENERATE(0, 1);
  const Shared<Sampler> repeating =
      kind == 0 ? Shared<Sampler>(ReplacementSampler(2, 100))
                : Shared<Sampler>(random_subset(std::vector<std::uint64_t>(100)));
  for (const std::uint64_t rank : {0U, 1U}) {
    const MapOp inner(MappableLeafOp(Numbers(2), ShardedSampler(repeating, {rank, 2})), draw);
    const MapOp between(inner, draw, 0, "other");
    (void)batches_of(BatchOp(MapOp(between, draw), {}));
  }
  CHECK(draws.size() == 300);
}

TEST_CASE("the first bad row stops the run at its place") {
  const MappableLeafOp leaf = with_bad_rows(100, {5, 6, 70});
  const RunOptions run{.workers = some_workers()};
  DataQueueOp feed(BatchOp(leaf, {.size = 4}), run);
  Batches got;
  CHECK_THROWS_WITH(drain(feed, got), "row 5: rotten");
  CHECK(got == Batches{{0, 1, 2, 3}, {4}});
  CHECK_THROWS_AS(feed.pop(), DataError);

  RowStream stream = leaf.run(run);
  for (int row = 0; row < 5; ++row) CHECK(stream.pop());
  CHECK_THROWS_WITH(stream.pop(), "row 5: rotten");
  CHECK_THROWS_AS(stream.pop(), DataError);
}

TEST_CASE("skipping reports each bad row, and passes over nothing else") {
  std::vector<std::string> reasons;
  const RunOptions run{.workers = some_workers(),
                       .on_error = OnError::skip,
                       .on_skip = [&](const std::string& reason) { reasons.push_back(reason); }};
  const MappableLeafOp leaf = with_bad_rows(7, {0, 2, 6});
  SECTION("in batches") {
    CHECK(batches_of(BatchOp(leaf, {.size = 2}), run) == Batches{{1, 3}, {4, 5}});
    CHECK(reasons == std::vector<std::string>{"row 0: rotten", "row 2: rotten", "row 6: rotten"});
  }
  SECTION("in rows") {
    CHECK(std::ranges::distance(leaf.run(run).epoch()) == 4);
    CHECK(reasons.size() == 3);
  }
  SECTION("with a fixed number of batches") {
    CHECK(batches_of(BatchOp(leaf, {.size = 4, .count = 2}), run) == Batches{{1, 3}, {4, 5}});
    CHECK(batches_of(BatchOp(leaf, {.size = 3, .count = 3}), run) == Batches{{1}, {3, 4}, {5}});
  }
  SECTION("unless none is good") {
    const MappableLeafOp rotten = with_bad_rows(2, {0, 1});
    CHECK_THROWS_WITH(batches_of(BatchOp(rotten, {}), run), ContainsSubstring("nothing is left"));
    CHECK_THROWS_WITH(rotten.run(run).pop(), ContainsSubstring("nothing is left"));
  }
  SECTION("a fault in the program") {
    const MapOp faulty(leaf, [](TensorRow&, Random&) { throw test::Boom(); });
    CHECK_THROWS_AS(batches_of(BatchOp(faulty, {}), run), test::Boom);
  }
}

TEST_CASE("a fixed number of batches holds whichever rows are bad, also when resumed") {
  const auto [size, count] =
      GENERATE(table<std::size_t, std::uint64_t>({{1, 6}, {2, 3}, {2, 4}, {5, 2}}));
  for (unsigned mask = 0; mask < 63; ++mask) {
    CAPTURE(size, count, mask);
    std::set<std::uint64_t> bad;
    Values good;
    for (unsigned id = 0; id < 6; ++id) {
      if ((mask >> id & 1U) != 0) {
        bad.insert(id);
      } else {
        good.push_back(id);
      }
    }
    const BatchOp op(with_bad_rows(6, bad), {.size = size, .count = count});
    RunOptions run{
        .workers = 1 + mask % 3, .on_error = OnError::skip, .on_skip = [](const auto&) {}};
    const Batches all = batches_of(op, run);
    REQUIRE(all.size() == count);
    Values fresh;
    for (const Values& expected : all) {
      DataQueueOp resumed(op, run);
      const auto batch = resumed.pop();
      REQUIRE(std::ranges::equal(batch->device<std::int64_t>(0), expected));
      REQUIRE(expected.size() <= size);
      if (!batch->info().is_repeat) fresh.append_range(expected);
      run.start = batch->info().next;
    }
    REQUIRE(fresh == good);
    REQUIRE(batches_of(op, run).empty());
  }
}

TEST_CASE("a run that starts after any batch delivers the rest, and loads nothing before it") {
  std::atomic<std::uint64_t> start = 0;
  const MapOp rows(MappableLeafOp(Numbers(120)), [&](TensorRow& row, Random&) {
    if (row.id < start) throw test::Boom();
    if (row.id % 7 == 3) row.clear();
  });
  const BatchOp op(rows, {.size = 10, .count = GENERATE(std::optional<std::uint64_t>(), 13)});
  Batches rest = batches_of(op);
  for (Progress at; !rest.empty(); rest.erase(rest.begin())) {
    const RunOptions run{.workers = 1 + at.batch % 3, .start = at};
    start = at.position;
    REQUIRE(batches_of(op, run) == rest);
    const BatchInfo first = DataQueueOp(op, run).pop()->info();
    REQUIRE(first.index == at.batch);
    at = first.next;
  }
  CHECK_THROWS_AS(batches_of(op, {.start = {0, 121, 0}}), std::out_of_range);
}

TEST_CASE("the bottleneck is on the side that is blocked less") {
  Timeline::Totals totals{
      {"read", 1s}, {"decode", 2s}, {"wait for room", 1s}, {"wait for a batch", 1800ms}};
  CHECK(describe_bottleneck(totals, 2s) ==
        "workers: blocked 25%, decode 50%, read 25%\nconsumer: blocked 90%\nbottleneck: decode\n");
  totals["wait for a batch"] = 100ms;
  CHECK_THAT(describe_bottleneck(totals, 2s), ContainsSubstring("bottleneck: consumer"));
}

TEST_CASE("a thousand abandoned epochs leave no thread and no row behind") {
  const auto threads = [] {
    return std::ranges::distance(std::filesystem::directory_iterator("/proc/self/task"));
  };
  const auto source = std::make_shared<Numbers>(100);
  const BatchOp op(MapOp(MappableLeafOp(source),
                         [](TensorRow& row, Random&) { row[0] = Tensor(DataType::uint8, {99}); }),
                   {.size = 8});
  const auto before = threads();
  for (int epoch = 0; epoch < 1000; ++epoch) REQUIRE(DataQueueOp(op, {.workers = 3}).pop());
  CHECK(threads() <= before + 4);  // the kernel lists a joined thread a moment longer
  CHECK(source.use_count() == 2);
}

}  // namespace
}  // namespace penstock::ops
