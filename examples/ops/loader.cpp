#include "ops/loader.hpp"

#include <array>

#include "ops/mappable_leaf_op.hpp"
#include "ops/text.hpp"

namespace penstock::ops {

Loader::Loader(const LoaderOptions& options)
    : options_(options), data_(DataSet::open(options.data)), batches_(build()) {}

BatchOp Loader::build() {
  const std::uint64_t rows = data_.source->size();
  Shared<Sampler> sampler = SequentialSampler(rows);
  if (options_.shuffle) sampler = RandomSampler(rows, options_.seed);

  BatchOptions batch = options_.batch;
  if (const ShardedSampler shard(sampler, options_.shard); options_.shard.world > 1) {
    sampler = shard;
    batch.count = shard.common_batches(batch.size, batch.drop_last);
    if (const std::uint64_t total = shard.total(); total != rows) {
      data_.notices.push_back(
          total > rows
              ? formatted("the shards repeat {} of the rows in each epoch", total - rows)
              : formatted("the shards leave out {} of the rows in each epoch", rows - total));
    }
  }

  Shared<MappableOp> op = MappableLeafOp(data_.source, sampler);
  if (data_.transform) op = MapOp(op, data_.transform, options_.seed, "decode");
  BatchOp batches(op, batch);
  if (batches.size() == 0)
    data_.notices.push_back(formatted("no batch is left: there are only {} rows", rows));
  return batches;
}

Identity Loader::identity() const {
  constexpr std::array modes{"exact", "pad", "drop"};
  const auto on = [](bool flag) { return flag ? "on" : "off"; };
  const Shard& shard = options_.shard;
  return {
      {"data", formatted("{} rows, {}", data_.source->size(), data_.fingerprint())},
      {"size", data_.size ? std::to_string(*data_.size) : "as stored"},
      {"augment", on(options_.data.augment)},
      {"shuffle", on(options_.shuffle)},
      {"seed", std::to_string(options_.seed)},
      {"shard", formatted("{}/{}", shard.rank, shard.world)},
      {"shard-mode", modes.at(static_cast<std::size_t>(shard.mode))},
      {"batch", std::to_string(options_.batch.size)},
      {"drop-last", on(options_.batch.drop_last)},
      {"normalize", on(options_.batch.normalize)},
  };
}

}  // namespace penstock::ops
