#include "ops/loader.hpp"

#include <algorithm>
#include <array>

#include "ops/mappable_leaf_op.hpp"
#include "ops/text.hpp"

namespace penstock::ops {
namespace {

LoaderOptions with_shard(LoaderOptions options, const Shard& shard) {
  if (shard.is_default && shard.world == 1) {
    if (const auto launched = Shard::from_environment(); launched && launched->world > 1) {
      throw std::invalid_argument(
          formatted("this is rank {} of {}, and no shard is given: give the shard auto to share "
                    "out the rows, "
                    "or 0/1 for every rank to get them all",
                    launched->rank, launched->world));
    }
  }
  options.shard = shard;
  return options;
}

}  // namespace

Loader::Loader(const LoaderOptions& options)
    : options_(with_shard(options, options.shard)),
      data_(DataSet::open(options.data)),
      batches_(build()) {}

Loader::Loader(const Loader& other, const Shard& shard)
    : options_(with_shard(other.options_, shard)), data_(other.data_), batches_(build()) {}

BatchOp Loader::build() {
  const std::uint64_t rows = data_.source->size();
  Shared<Sampler> sampler = SequentialSampler(rows);
  if (options_.shuffle) sampler = RandomSampler(rows, options_.seed);

  BatchOptions batch = options_.batch;
  if (const ShardedSampler shard(sampler, options_.shard); options_.shard.world > 1) {
    sampler = shard;
    batch.count = shard.common_batches(batch.size, batch.drop_last);
    if (const std::uint64_t total = shard.total(); total != rows) {
      notices_.push_back(
          total > rows
              ? formatted("the shards repeat {} of the rows in each epoch", total - rows)
              : formatted("the shards leave out {} of the rows in each epoch", rows - total));
    }
  }

  Shared<MappableOp> op = MappableLeafOp(data_.source, sampler);
  if (data_.transform) op = MapOp(op, data_.transform, options_.seed, "decode");
  BatchOp batches(op, batch);
  if (batches.size() == 0)
    notices_.push_back(formatted("no batch is left: there are only {} rows", rows));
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

ResumeState Loader::resume(std::string_view text, const Identity& identity) const {
  Identity saved = ResumeState::identity_in(text);
  if (saved["shard"] == identity.at("shard")) {
    ResumeState state = ResumeState::parse(text, identity);
    if (state.next.position > batches_.input().size()) {
      throw std::invalid_argument(
          formatted("it is damaged: position {} is past the end", state.next.position));
    }
    return state;
  }
  Identity expected = identity;
  expected["shard"] = saved["shard"];
  expected["batch"] = saved["batch"];
  const Progress place = ResumeState::parse(text, expected).next;
  const std::uint64_t batch_size = whole_number<std::uint64_t>(saved["batch"]).value_or(0);
  return {carried_over(place, Shard::parse(saved["shard"]).world, batch_size), {}};
}

// All the ranks have made the same number of batches. Since each takes every world-th row, they
// have then delivered the first rows of the epoch's order, however many ranks they were.
Progress Loader::carried_over(Progress saved, std::uint64_t world, std::uint64_t batch_size) const {
  if (saved.batch == 0) return {saved.epoch, 0, 0};
  const Shard& shard = options_.shard;
  const std::uint64_t global_batch = shard.world * options_.batch.size;
  if (world * batch_size != global_batch) {
    throw std::invalid_argument(
        formatted("it is from within an epoch with shards of {} x a batch of {}, and this run has "
                  "{} x {}; keep "
                  "that product the same, or resume from an epoch's end",
                  world, batch_size, shard.world, options_.batch.size));
  }
  const Progress start{saved.epoch, batches_.start_of(saved.batch), saved.batch};
  if (world == shard.world) return start;

  // Unsharded, later rows fill in for skipped ones, so only the position says how far it got.
  const std::uint64_t rows = data_.source->size();
  const std::uint64_t done =
      std::min(world == 1 ? saved.position : saved.batch * global_batch, rows);
  if (done == rows) return {saved.epoch, batches_.rows(), batches_.size()};
  // A rank with no row for the last batch has shared the one before, and a bad file cuts one short.
  const bool is_uneven = !options_.batch.drop_last && rows - done < std::max(world, shard.world);
  if (is_uneven || (world != 1 && saved.position != saved.batch * batch_size)) {
    throw std::invalid_argument(
        formatted("its {} ranks had not got equally far, or fewer rows are left than ranks; resume "
                  "on {}, or from another step",
                  world, world));
  }
  const std::uint64_t position = (done + shard.world - 1 - shard.rank) / shard.world;
  return {saved.epoch, std::min(position, batches_.rows()), done / global_batch};
}

}  // namespace penstock::ops
