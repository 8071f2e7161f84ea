// The samplers beyond sequential and random. Each knows its exact size.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "ops/core/op.hpp"
#include "ops/sampling/sampler.hpp"

namespace penstock::ops {

/// These ids, in this order.
class SubsetSampler final : public Sampler {
 public:
  explicit SubsetSampler(std::vector<std::uint64_t> ids);
  std::uint64_t size() const override { return ids_.size(); }
  bool may_repeat() const override { return has_repeats_; }

 private:
  void fill(std::uint64_t epoch, std::uint64_t first, std::span<std::uint64_t> ids) const override;

  std::vector<std::uint64_t> ids_;
  bool has_repeats_ = false;
};

/// Composes two samplers: the ids that `then` gives are positions in `first`.
class ChainedSampler final : public Sampler {
 public:
  ChainedSampler(Shared<Sampler> first, Shared<Sampler> then) noexcept
      : first_(std::move(first)), then_(std::move(then)) {}
  std::uint64_t size() const override { return then_->size(); }
  bool may_repeat() const override { return first_->may_repeat() || then_->may_repeat(); }
  std::uint64_t global_position(std::uint64_t position) const override {
    return first_->global_position(then_->global_position(position));
  }

 private:
  void fill(std::uint64_t epoch, std::uint64_t first, std::span<std::uint64_t> ids) const override;

  Shared<Sampler> first_, then_;
};

/// These ids, shuffled anew in each epoch.
ChainedSampler random_subset(std::vector<std::uint64_t> ids, std::uint64_t seed = 0);

/// `count` different rows of `rows`, drawn anew in each epoch.
ChainedSampler random_subset(std::uint64_t rows, std::uint64_t count, std::uint64_t seed = 0);

/// `count` draws with replacement, each row as likely as any other.
class ReplacementSampler final : public Sampler {
 public:
  ReplacementSampler(std::uint64_t rows, std::uint64_t count, std::uint64_t seed = 0);
  std::uint64_t size() const override { return count_; }

 private:
  void fill(std::uint64_t epoch, std::uint64_t first, std::span<std::uint64_t> ids) const override;

  std::uint64_t rows_, count_, seed_;
};

/// `count` draws with replacement, each row as likely as its share of the weights.
class WeightedSampler final : public Sampler {
 public:
  WeightedSampler(std::vector<double> weights, std::uint64_t count, std::uint64_t seed = 0);
  std::uint64_t size() const override { return count_; }

 private:
  void fill(std::uint64_t epoch, std::uint64_t first, std::span<std::uint64_t> ids) const override;

  std::vector<double> sums_;
  std::uint64_t count_, seed_;
};

/// `k` different rows of each class, or all of a smaller one, drawn and shuffled anew in each
/// epoch.
class PerClassSampler final : public Sampler {
 public:
  PerClassSampler(std::span<const std::int64_t> labels, std::uint64_t k, std::uint64_t seed = 0);
  std::uint64_t size() const override { return size_; }
  bool may_repeat() const override { return false; }

 private:
  void fill(std::uint64_t epoch, std::uint64_t first, std::span<std::uint64_t> ids) const override;

  struct Class {
    std::uint64_t first_pick;
    std::vector<std::uint64_t> rows;
  };

  std::vector<Class> classes_;
  std::uint64_t size_ = 0, seed_;
};

/// A sampler over a source's `rows`, or only those in `ids`: in order, shuffled, or as many draws
/// by weight. `weights` has one for each row of the source, or else for each id. Throws
/// std::invalid_argument if the ids or weights do not fit.
Shared<Sampler> sampler_of(std::uint64_t rows, std::optional<std::vector<std::uint64_t>> ids,
                           std::optional<std::vector<double>> weights, bool shuffle,
                           std::uint64_t seed);

}  // namespace penstock::ops
