#include "ops/loader/loader.hpp"

#include <algorithm>
#include <array>
#include <mutex>

#include "ops/core/text.hpp"
#include "ops/pipeline/mappable_leaf_op.hpp"

namespace penstock::ops {
namespace {

void check_options(const LoaderOptions& options) {
  const bool is_unchosen = options.shard.is_default && options.shard.world == 1;
  const std::optional<Shard> launched = is_unchosen ? Shard::from_environment() : std::nullopt;
  if (launched && launched->world > 1) {
    throw std::invalid_argument(
        formatted("this is rank {} of {}, and no shard is given: give the shard auto to share out "
                  "the rows, or 0/1 for every rank to get them all",
                  launched->rank, launched->world));
  }
  if (!options.batch.normalize && options.batch.normalization != Normalization())
    throw std::invalid_argument("mean, std and dtype need normalize");
  if (!options.device) throw std::invalid_argument("a Loader's device is null");
}

DataSet open_checked(const LoaderOptions& options) {
  check_options(options);
  return DataSet::open(options.data);
}

LoaderOptions with_shard(LoaderOptions options, const Shard& shard) {
  options.shard = shard;
  return options;
}

std::string fingerprint_of(const Sampler& sampler) {
  Digest digest;
  std::array<std::uint64_t, 1024> ids{};
  for (std::uint64_t first = 0; first < sampler.size(); first += ids.size()) {
    const auto some = std::span(ids).first(std::min(ids.size(), sampler.size() - first));
    sampler.sample(0, first, some);
    digest.add(0, std::as_bytes(some));
  }
  return formatted("{} rows, {}", sampler.size(), digest.hex());
}

}  // namespace

struct Loader::KeptIdentity {
  std::mutex mutex;
  std::optional<Identity> known;
};

Loader::Loader(const LoaderOptions& options) : Loader(open_checked(options), options) {}

Loader::Loader(DataSet data, LoaderOptions options)
    : options_(std::move(options)),
      data_(std::move(data)),
      batches_(build()),
      identity_(std::make_shared<KeptIdentity>()) {}

Loader::Loader(const Loader& other, const Shard& shard)
    : Loader(other.data_, with_shard(other.options_, shard)) {}

Result<LoadedBatch> Loader::next(const Wait& wait) {
  if (!run_) seek(place_);
  Result<LoadedBatch> batch = run_->pop(wait);
  if (batch) place_ = batch->info.next;
  if (batch.status() == Status::end_of_epoch) place_ = {place_.epoch + 1, 0, 0};
  return batch;
}

void Loader::seek(const Progress& place) {
  RunOptions run = options_.run;
  run.start = place;
  run_.reset();  // first, so that the new run reuses the old one's memory
  run_ = options_.device->start(batches_, run);
  place_ = place;
}

void Loader::stop() noexcept {
  if (run_) run_->stop();
}

BatchOp Loader::build() {
  check_options(options_);
  Shared<Sampler> sampler = SequentialSampler(data_.source->size());
  if (options_.shuffle) sampler = RandomSampler(data_.source->size(), options_.seed);
  if (options_.sampler) sampler = *options_.sampler;
  const std::uint64_t rows = sampler->size();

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
  if (data_.transform) op = MapOp(op, data_.transform, options_.seed, "decode", Drops::never);
  for (const auto& [function, name, drops] : options_.transforms)
    op = MapOp(op, function, options_.seed, name, drops);
  BatchOp batches(op, batch);
  if (batches.size() == 0)
    notices_.push_back(formatted("no batch is left: there are only {} rows", rows));
  return batches;
}

const Identity& Loader::identity() const {
  const std::lock_guard lock(identity_->mutex);
  if (!identity_->known) identity_->known = find_identity();
  return *identity_->known;
}

// An option that is newer than version 1 of the state is named only if it is set.
Identity Loader::find_identity() const {
  constexpr std::array modes{"exact", "pad", "drop"};
  const auto on = [](bool flag) { return flag ? "on" : "off"; };
  const Shard& shard = options_.shard;
  Identity identity{
      {"data", formatted("{} rows, {}", data_.source->size(), data_.fingerprint())},
      {"size",
       (data_.size ? to_string(*data_.size) : "as stored") + options_.data.crop.description()},
      {"augment", on(options_.data.augment)},
      {"shuffle", on(options_.shuffle)},
      {"seed", std::to_string(options_.seed)},
      {"shard", formatted("{}/{}", shard.rank, shard.world)},
      {"shard-mode", modes.at(static_cast<std::size_t>(shard.mode))},
      {"batch", std::to_string(options_.batch.size)},
      {"drop-last", on(options_.batch.drop_last)},
      {"normalize", on(options_.batch.normalize)},
  };
  if (options_.batch.normalization != Normalization())
    identity["normalize"] = to_string(options_.batch.normalization);
  if (options_.sampler) identity["order"] = fingerprint_of(**options_.sampler);
  return identity;
}

ResumeState Loader::resume(std::string_view text, const Identity& identity) const {
  Identity saved = ResumeState::identity_in(text);
  if (saved["shard"] == identity.at("shard") && saved["batch"] == identity.at("batch")) {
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
                  "{} x {}; keep that product the same, or resume from an epoch's end",
                  world, batch_size, shard.world, options_.batch.size));
  }
  const Progress start{saved.epoch, batches_.start_of(saved.batch), saved.batch};
  if (world == shard.world) return start;

  // Unsharded, later rows fill in for skipped ones, so only the position says how far it got.
  const std::uint64_t rows = options_.sampler ? (*options_.sampler)->size() : data_.source->size();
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
