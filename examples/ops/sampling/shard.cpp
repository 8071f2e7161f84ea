#include "ops/sampling/shard.hpp"

#include <stdexcept>
#include <string>

#include "ops/core/launcher.hpp"
#include "ops/core/text.hpp"

namespace penstock::ops {
namespace {

Shard valid(const Shard& shard) {
  if (shard.rank >= shard.world) {
    throw std::invalid_argument(
        formatted("there is no shard {}/{}: ranks count from 0", shard.rank, shard.world));
  }
  return shard;
}

}  // namespace

Shard Shard::parse(std::string_view text) {
  const std::size_t slash = text.find('/');
  const auto rank = whole_number<std::uint64_t>(text.substr(0, slash));
  const auto world = whole_number<std::uint64_t>(text.substr(slash + 1));
  if (slash == std::string_view::npos || !rank || !world) {
    throw std::invalid_argument("the shard '" + std::string(text) +
                                "' is not RANK/WORLD, such as 0/8");
  }
  return valid({*rank, *world});
}

std::optional<Shard> Shard::from_environment() {
  return launched_rank().transform([](Rank rank) { return Shard{rank.index, rank.count}; });
}

ShardedSampler::ShardedSampler(Shared<Sampler> whole, const Shard& shard)
    : whole_(std::move(whole)), shard_(valid(shard)) {}

std::uint64_t ShardedSampler::size_of(std::uint64_t rank) const {
  const std::uint64_t spare = whole_->size() % shard_.world;
  const bool one_more = shard_.mode == Shard::Mode::exact
                            ? rank < spare
                            : shard_.mode == Shard::Mode::pad && spare != 0;
  return whole_->size() / shard_.world + (one_more ? 1 : 0);
}

std::uint64_t ShardedSampler::total() const {
  return shard_.mode == Shard::Mode::exact ? whole_->size() : size() * shard_.world;
}

std::uint64_t ShardedSampler::common_batches(std::uint64_t batch_size, bool drop_last) const {
  if (batch_size == 0) throw std::invalid_argument("a batch's size must not be 0");
  const std::uint64_t most = size_of(0);
  const std::uint64_t fewest = size_of(shard_.world - 1);
  if (drop_last) return fewest / batch_size;
  const std::uint64_t count = most == 0 ? 0 : (most - 1) / batch_size + 1;
  if (count > fewest) {
    throw std::invalid_argument(
        formatted("{} rows in batches of {} cannot give {} ranks the same number of batches; "
                  "choose the shard mode pad (repeat a few rows) or drop (leave a few out)",
                  whole_->size(), batch_size, shard_.world));
  }
  return count;
}

void ShardedSampler::fill(std::uint64_t epoch, std::uint64_t first,
                          std::span<std::uint64_t> ids) const {
  for (std::uint64_t& id : ids) id = whole_->at(epoch, in_whole(first++) % whole_->size());
}

}  // namespace penstock::ops
