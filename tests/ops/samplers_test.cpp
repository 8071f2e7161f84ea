// Subsets, draws with replacement, classes and shards.
#include "ops/sampling/samplers.hpp"

#include <cmath>
#include <map>
#include <set>

#include "ops/numbers.hpp"
#include "ops/pipeline/mappable_leaf_op.hpp"
#include "ops/sampling/shard.hpp"
#include "support/check.hpp"

namespace penstock::ops {
namespace {

using Ids = std::vector<std::uint64_t>;

Ids ids_of(const Sampler& sampler, std::uint64_t epoch = 0) {
  Ids ids(sampler.size());
  sampler.sample(epoch, 0, ids);
  if (!ids.empty()) REQUIRE(sampler.at(epoch, ids.size() / 2) == ids[ids.size() / 2]);
  return ids;
}

std::map<std::uint64_t, int> counts(const Ids& ids) {
  std::map<std::uint64_t, int> count;
  for (const std::uint64_t id : ids) ++count[id];
  return count;
}

TEST_CASE("subsets") {
  const Ids some{9, 2, 7, 40, 11, 5, 6, 8};
  CHECK(ids_of(SubsetSampler(some), 3) == some);
  const Ids shuffled = ids_of(random_subset(some));
  CHECK(std::ranges::is_permutation(shuffled, some));
  CHECK(shuffled != ids_of(random_subset(some), 1));
  CHECK(counts(ids_of(random_subset(1000, 30))).size() == 30);
  CHECK(counts(ids_of(random_subset(1000, 30))) != counts(ids_of(random_subset(1000, 30), 1)));
  CHECK_THROWS_AS(random_subset(3, 4), std::invalid_argument);
  CHECK(ids_of(ChainedSampler(SubsetSampler(some), SubsetSampler({3, 0}))) == Ids{40, 9});
  CHECK_THROWS_AS(ids_of(ChainedSampler(SubsetSampler(some), SequentialSampler(9))),
                  std::out_of_range);
}

TEST_CASE("draws with replacement follow the weights") {
  for (const auto& [id, count] : counts(ids_of(ReplacementSampler(3, 30'000))))
    CHECK((id < 3 && std::abs(count - 10'000) < 400));
  const WeightedSampler weighted({0, 1, 0, 3, 0}, 40'000);
  const auto drawn = counts(ids_of(weighted));
  CHECK(drawn.size() == 2);
  CHECK(std::abs(drawn.at(3) - 30'000) < 400);
  CHECK(ids_of(weighted) != ids_of(weighted, 1));
  for (const std::vector<double>& bad :
       {std::vector<double>{}, {0}, {1, -1}, {NAN}, {1e308, 1e308}})
    CHECK_THROWS_AS(WeightedSampler(bad, 1), std::invalid_argument);
  CHECK_THROWS_AS(ReplacementSampler(0, 1), std::invalid_argument);
}

TEST_CASE("K rows of each class, or all of a smaller one") {
  Values labels(100);
  for (std::size_t id = 0; id < labels.size(); ++id)
    labels[id] = id < 2 ? -7 : static_cast<std::int64_t>(id % 3);
  const PerClassSampler sampler(labels, 5);
  std::set<std::uint64_t> ever;
  for (std::uint64_t epoch = 0; epoch < 100; ++epoch) {
    std::map<std::int64_t, int> by_class;
    for (const auto& [id, count] : counts(ids_of(sampler, epoch)))
      ++by_class[labels.at(id)], ever.insert(id);
    REQUIRE(by_class == std::map<std::int64_t, int>{{-7, 2}, {0, 5}, {1, 5}, {2, 5}});
  }
  CHECK(ever.size() == 100);
}

TEST_CASE("shards have each row once, and the same number of batches") {
  const auto rows = GENERATE(as<std::uint64_t>(), 1, 6, 13, 25, 64);
  const auto world = GENERATE(as<std::uint64_t>(), 2, 3, 4, 7);
  const auto size = GENERATE(as<std::size_t>(), 1, 2, 3, 4, 100);
  CAPTURE(rows, world, size);
  const RandomSampler whole(rows);
  if (rows < world || (size == 1 && rows % world != 0)) {
    CHECK_THROWS_AS(ShardedSampler(whole, {0, world}).common_batches(size, false),
                    std::invalid_argument);
    return;
  }
  std::multiset<std::int64_t> seen;
  std::set<std::size_t> lengths;
  for (std::uint64_t rank = 0; rank < world; ++rank) {
    const ShardedSampler shard(whole, {rank, world});
    const BatchOp op(MappableLeafOp(Numbers(rows), shard),
                     {.size = size, .count = shard.common_batches(size, false)});
    const auto batches = batches_of(op);
    lengths.insert({batches.size(), op.size()});
    for (const Values& batch : batches) {
      CHECK(batch.size() <= size);
      seen.insert(batch.begin(), batch.end());
    }
  }
  CHECK(lengths.size() == 1);
  CHECK(
      std::ranges::equal(seen, std::views::iota(std::int64_t{0}, static_cast<std::int64_t>(rows))));
}

TEST_CASE("shards can be padded or cut to one size") {
  const SequentialSampler whole(7);
  CHECK(ids_of(ShardedSampler(whole, {2, 3, Shard::Mode::pad})) == Ids{2, 5, 1});
  CHECK(ids_of(ShardedSampler(whole, {0, 3, Shard::Mode::drop})) == Ids{0, 3});
  CHECK_THROWS_AS(ShardedSampler(whole, {3, 3}), std::invalid_argument);
}

}  // namespace
}  // namespace penstock::ops
