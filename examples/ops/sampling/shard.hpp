// One rank's part of each epoch, in a job on many processes.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "ops/core/op.hpp"
#include "ops/sampling/sampler.hpp"

namespace penstock::ops {

struct Shard {
  /// What to do when the ranks cannot all have the same number of rows.
  enum class Mode {
    exact,  ///< some have one more
    pad,    ///< the others repeat a row from the epoch's start
    drop,   ///< the epoch's last few rows are left out
  };

  /// From "RANK/WORLD". Throws std::invalid_argument.
  static Shard parse(std::string_view text);

  /// From what torchrun, mpirun or Slurm set, or nothing if none of them started this process.
  static std::optional<Shard> from_environment();

  std::uint64_t rank = 0;
  std::uint64_t world = 1;
  Mode mode = Mode::exact;

  /// Set if the user chose no shard. A Loader then refuses a world of 1 on one of several ranks.
  bool is_default = false;
};

/// Every `world`-th id of another sampler, which must be the same on all ranks.
class ShardedSampler final : public Sampler {
 public:
  ShardedSampler(Shared<Sampler> whole, const Shard& shard);

  std::uint64_t size() const override { return size_of(shard_.rank); }
  bool may_repeat() const override { return whole_->may_repeat(); }
  std::uint64_t global_position(std::uint64_t position) const override {
    return whole_->global_position(in_whole(position));
  }

  /// The rows of all ranks together.
  std::uint64_t total() const;

  /// The number of batches that every rank can make, for BatchOptions::count. Throws
  /// std::invalid_argument if there is none.
  std::uint64_t common_batches(std::uint64_t batch_size, bool drop_last) const;

 private:
  std::uint64_t in_whole(std::uint64_t position) const noexcept {
    return position * shard_.world + shard_.rank;
  }
  std::uint64_t size_of(std::uint64_t rank) const;
  void fill(std::uint64_t epoch, std::uint64_t first, std::span<std::uint64_t> ids) const override;

  Shared<Sampler> whole_;
  Shard shard_;
};

}  // namespace penstock::ops
