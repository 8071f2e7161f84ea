// The ops together: source, sampler, workers, batches and channel.
#include <filesystem>

#include "ops/numbers.hpp"
#include "ops/pipeline/channel_registry.hpp"
#include "ops/pipeline/data_queue_op.hpp"
#include "ops/pipeline/map_op.hpp"
#include "ops/pipeline/mappable_leaf_op.hpp"
#include "ops/sources/generated_source.hpp"
#include "support/check.hpp"
#include "support/items.hpp"
#include "support/threads.hpp"

namespace penstock::ops {
namespace {

using test::ContainsSubstring;

Values order(const Sampler& sampler, std::uint64_t epoch, std::uint64_t count) {
  Values ids;
  while (ids.size() < count)
    ids.push_back(static_cast<std::int64_t>(sampler.at(epoch, ids.size())));
  return ids;
}

TEST_CASE("rows leave in sampler order, epoch after epoch") {
  const auto rows = GENERATE(as<std::uint64_t>(), 0, 1, 1000);
  const RandomSampler sampler(rows, 1);
  const MappableLeafOp leaf(Numbers(rows), sampler);
  CHECK(leaf.name() == "MappableLeafOp");
  RowStream stream = leaf.run({.workers = GENERATE(as<std::size_t>(), 1, 7), .epochs = 3});
  for (std::uint64_t epoch = 0; epoch < 3; ++epoch) {
    Values seen;
    for (const TensorRow& row : stream.epoch()) seen.push_back(row[0].values<std::int64_t>()[0]);
    CHECK(seen == order(sampler, epoch, rows));
  }
  CHECK(stream.pop().status() == Status::closed);
}

TEST_CASE("batches have the same rows for any number of workers") {
  const auto rows = GENERATE(as<std::uint64_t>(), 0, 5, 96, 1003);
  const bool drop_last = GENERATE(false, true);
  const RunOptions run{.workers = GENERATE(as<std::size_t>(), 1, 2, 7), .epochs = 3};
  const RandomSampler sampler(rows, 2);
  const BatchOp batches(MappableLeafOp(Numbers(rows), sampler),
                        {.size = 32, .drop_last = drop_last});
  DataQueueOp feed(batches, run);
  for (std::uint64_t epoch = 0; epoch < run.epochs; ++epoch) {
    Values fed;
    while (const auto batch = feed.pop()) {
      const auto values = batch->device<std::int64_t>(0);
      const BatchInfo& info = batch->info();
      REQUIRE(info.columns == std::vector<TensorSpec>{{DataType::int64, {std::ssize(values)}}});
      REQUIRE((info.epoch == epoch && info.index == fed.size() / 32 && info.rows == values.size() &&
               info.worker < run.workers));
      fed.insert(fed.end(), values.begin(), values.end());
    }
    CHECK(fed == order(sampler, epoch, drop_last ? rows / 32 * 32 : rows));
  }
  CHECK(feed.pop().status() == Status::closed);
}

TEST_CASE("workers that share the writing of large batches give the same bytes") {
  const BatchOp batches(MappableLeafOp(GeneratedSource(47, {256, 256, 3})),
                        {.size = 20, .normalize = GENERATE(false, true)});
  DataQueueOp alone(batches, {.workers = 1});
  DataQueueOp shared(batches, {.workers = 7, .prefetch = 1});
  while (const auto expected = alone.pop()) {
    const auto batch = shared.pop();
    for (std::size_t column = 0; column < 2; ++column) {
      const std::span bytes = expected->device(column);
      REQUIRE(batch->device(column).size() == bytes.size());
      CHECK(std::memcmp(batch->device(column).data(), bytes.data(), bytes.size()) == 0);
    }
  }
  CHECK(shared.pop().status() == Status::end_of_epoch);
}

TEST_CASE("the prefetch goes by the size of a whole batch, unless it is given") {
  const auto depth = [](std::size_t batch_size, RunOptions run) {
    constexpr std::uint64_t rows = 4096;  // of 128 KiB
    run.start = {.position = rows - 1};
    DataQueueOp feed(
        BatchOp(MappableLeafOp(GeneratedSource(rows, {256, 512})), {.size = batch_size}), run);
    REQUIRE(feed.pop()->info().rows == 1);
    return feed.channel().capacity();
  };
  CHECK(depth(1, {.workers = 1}) == 16);
  CHECK(depth(8, {.workers = 1}) == 4);
  CHECK(depth(8, {.workers = 48}) == 4);
  CHECK(depth(1024, {.workers = 16}) == 2);
  CHECK(depth(4096, {.workers = 16}) == 1);
  CHECK(depth(4096, {.workers = 1, .prefetch = 7}) == 7);
  CHECK_THROWS_WITH(depth(8, {.prefetch = 0}), ContainsSubstring("prefetch"));
}

void pop_all(const MappableLeafOp& leaf) {
  DataQueueOp feed(BatchOp(leaf, {.size = 8}), {.workers = 3});
  while (feed.pop()) {
  }
}

TEST_CASE("a fault in a worker reaches the consumer") {
  const MappableLeafOp throwing(Numbers(100, [](std::uint64_t id, TensorRow&) {
    if (id == 50) throw test::Boom();
  }));
  CHECK_THROWS_AS(pop_all(throwing), test::Boom);
  RowStream stream = throwing.run();
  CHECK_THROWS_AS(
      [&] {
        while (stream.pop()) {
        }
      }(),
      test::Boom);

  const MappableLeafOp uneven(Numbers(100, [](std::uint64_t id, TensorRow& row) {
    if (id == 50) row[0] = Tensor::scalar(1.0F);
  }));
  CHECK_THROWS_WITH(
      pop_all(uneven),
      ContainsSubstring(
          "row 50 with row 48: its column 0 is float32[], and that row's is int64[]"));
  CHECK_THROWS_WITH(pop_all({Numbers(10), SequentialSampler(11)}),
                    ContainsSubstring("row 10 of a source with 10"));
}

TEST_CASE("the ops take move-only callbacks, and know a null one") {
  auto failing = [bad = std::make_unique<std::uint64_t>(1)](TensorRow& row, Random&) {
    if (row.id == *bad) throw BadRow("bad");
  };
  STATIC_CHECK_FALSE(std::copyable<decltype(failing)>);
  int skips = 0;
  const MappableLeafOp leaf(Numbers(3));
  const RunOptions run{
      .on_error = OnError::skip,
      .on_skip = [&, step = std::make_unique<int>(1)](const std::string&) { skips += *step; }};
  const MapOp mapped(leaf, std::move(failing));
  CHECK(batches_of(BatchOp(mapped, {}), run) == std::vector<Values>{{0, 2}});
  CHECK(skips == 1);
  CHECK_THROWS_AS(MapOp(leaf, std::function<void(TensorRow&, Random&)>()), std::invalid_argument);
}

TEST_CASE("ops refuse sizes of 0") {
  const MappableLeafOp leaf(Numbers(1));
  CHECK_THROWS_AS(BatchOp(leaf, {.size = 0}), std::invalid_argument);
  CHECK_THROWS_AS(leaf.run({.workers = 0}), std::invalid_argument);
  CHECK_THROWS_AS(DataQueueOp(BatchOp(leaf, {}), {.workers = 0}), std::invalid_argument);
}

TEST_CASE("an endless pipeline stops from any state, and leaves nothing behind") {
  const auto source = std::make_shared<Numbers>(100);
  for (int round = 0; round < 300; ++round) {
    const RunOptions run{.workers = 3, .epochs = RunOptions::endless};
    RowStream stream = MappableLeafOp(source).run(run);
    DataQueueOp feed(BatchOp(MappableLeafOp(source), {.size = 8}), run);
    for (int i = 0; i < round % 20; ++i)
      REQUIRE((stream.pop() && feed.pop().status() != Status::closed));
    if (round % 2 == 0) continue;
    feed.cancel();
    REQUIRE(feed.pop().status() == Status::cancelled);
  }
  CHECK(source.use_count() == 1);
}

TEST_CASE("channels are found by name") {
  ChannelRegistry registry;
  const auto channel = registry.create("train/\u00e9", 2);
  CHECK_THROWS_AS(registry.create("train/\u00e9", 2), ChannelExists);
  CHECK_THROWS_AS(registry.open("test"), NoSuchChannel);
  CHECK_THROWS_AS(registry.close("test"), NoSuchChannel);
  CHECK_THROWS_AS(registry.remove("test"), NoSuchChannel);
  CHECK(registry.names() == std::vector<std::string>{"train/\u00e9"});

  SECTION("and carry a pipeline's batches") {
    const DataQueueOp feed(BatchOp(MappableLeafOp(Numbers(5)), {}), {}, channel);
    CHECK(pop_batch(*registry.open("train/\u00e9"), {})->info().rows == 5);
    CHECK(pop_batch(*channel, {}).status() == Status::end_of_epoch);
  }
  SECTION("and closed") {
    registry.close("train/\u00e9");
    registry.remove("train/\u00e9");
    CHECK(channel->pop().status() == Status::closed);
  }
  SECTION("and removed, which releases their waiters") {
    test::Call pop([&] { return channel->pop().status(); });
    registry.remove("train/\u00e9");
    CHECK(pop.get() == Status::cancelled);
    CHECK(registry.names().empty());
  }
}

TEST_CASE("of many threads that create one name, one succeeds") {
  ChannelRegistry registry;
  std::atomic<int> created = 0;
  test::together(4, [&](std::size_t) {
    for (int name = 0; name < 100; ++name) {
      try {
        registry.create(std::to_string(name), 1);
        ++created;
      } catch (const ChannelExists&) {
        registry.open(std::to_string(name));
      }
    }
  });
  CHECK(created == 100);
}

}  // namespace
}  // namespace penstock::ops
