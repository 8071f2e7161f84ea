#include "ops/sampling/samplers.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <stdexcept>
#include <string>
#include <utility>

#include "ops/core/random.hpp"
#include "ops/core/text.hpp"

namespace penstock::ops {
namespace {

Random draws_at(std::uint64_t seed, std::uint64_t epoch, std::uint64_t position) noexcept {
  return Random(mix(mix(mix(seed, 2), epoch), position));
}

}  // namespace

SubsetSampler::SubsetSampler(std::vector<std::uint64_t> ids) : ids_(std::move(ids)) {
  std::vector<std::uint64_t> sorted = ids_;
  std::ranges::sort(sorted);
  has_repeats_ = std::ranges::adjacent_find(sorted) != sorted.end();
}

void SubsetSampler::fill(std::uint64_t /*epoch*/, std::uint64_t first,
                         std::span<std::uint64_t> ids) const {
  std::ranges::copy(std::span(ids_).subspan(first, ids.size()), ids.begin());
}

void ChainedSampler::fill(std::uint64_t epoch, std::uint64_t first,
                          std::span<std::uint64_t> ids) const {
  then_->sample(epoch, first, ids);
  for (std::uint64_t& id : ids) id = first_->at(epoch, id);
}

ChainedSampler random_subset(std::vector<std::uint64_t> ids, std::uint64_t seed) {
  const RandomSampler shuffle(ids.size(), seed);
  return {SubsetSampler(std::move(ids)), shuffle};
}

ChainedSampler random_subset(std::uint64_t rows, std::uint64_t count, std::uint64_t seed) {
  if (count > rows) {
    throw std::invalid_argument(formatted("cannot pick {} different rows of {}", count, rows));
  }
  return {RandomSampler(rows, seed), SequentialSampler(count)};
}

ReplacementSampler::ReplacementSampler(std::uint64_t rows, std::uint64_t count, std::uint64_t seed)
    : rows_(rows), count_(count), seed_(seed) {
  if (rows == 0 && count != 0) throw std::invalid_argument("cannot draw from no rows");
}

void ReplacementSampler::fill(std::uint64_t epoch, std::uint64_t first,
                              std::span<std::uint64_t> ids) const {
  for (std::uint64_t& id : ids) id = draws_at(seed_, epoch, first++).below(rows_);
}

WeightedSampler::WeightedSampler(std::vector<double> weights, std::uint64_t count,
                                 std::uint64_t seed)
    : sums_(std::move(weights)), count_(count), seed_(seed) {
  double sum = 0;
  for (std::size_t row = 0; row < sums_.size(); ++row) {
    sum += sums_[row];
    if (sums_[row] < 0 || !std::isfinite(sum)) {
      throw std::invalid_argument(
          formatted("the weight of row {} is negative, too large or not a number", row));
    }
    sums_[row] = sum;
  }
  if (sum == 0) throw std::invalid_argument("no row has a weight above 0");
  for (double& one : sums_) one /= sum;  // the last is exactly 1, which no draw reaches
}

void WeightedSampler::fill(std::uint64_t epoch, std::uint64_t first,
                           std::span<std::uint64_t> ids) const {
  for (std::uint64_t& id : ids) {
    const double draw = draws_at(seed_, epoch, first).uniform();
    ++first;
    id = static_cast<std::uint64_t>(std::ranges::upper_bound(sums_, draw) - sums_.begin());
  }
}

PerClassSampler::PerClassSampler(std::span<const std::int64_t> labels, std::uint64_t k,
                                 std::uint64_t seed)
    : seed_(seed) {
  if (k == 0) throw std::invalid_argument("the rows for each class must not be 0");
  std::map<std::int64_t, std::vector<std::uint64_t>> rows_of;
  for (std::size_t id = 0; id < labels.size(); ++id) rows_of[labels[id]].push_back(id);
  for (auto& [label, rows] : rows_of) {
    classes_.push_back({size_, std::move(rows)});
    size_ += std::min<std::uint64_t>(k, classes_.back().rows.size());
  }
}

void PerClassSampler::fill(std::uint64_t epoch, std::uint64_t first,
                           std::span<std::uint64_t> ids) const {
  RandomSampler(size_, seed_).sample(epoch, first, ids);
  for (std::uint64_t& pick : ids) {
    const Class& its = *std::prev(std::ranges::upper_bound(classes_, pick, {}, &Class::first_pick));
    const RandomSampler members(its.rows.size(), mix(seed_, its.first_pick));
    pick = its.rows[members.at(epoch, pick - its.first_pick)];
  }
}

Shared<Sampler> sampler_of(std::uint64_t rows, std::optional<std::vector<std::uint64_t>> ids,
                           std::optional<std::vector<double>> weights, bool shuffle,
                           std::uint64_t seed) {
  const std::uint64_t count = ids ? ids->size() : rows;
  if (ids && count != 0 && std::ranges::max(*ids) >= rows) {
    throw std::invalid_argument(
        formatted("the indices have {}, but there are only {} rows", std::ranges::max(*ids), rows));
  }
  if (ids && weights && weights->size() == rows) {
    const std::vector<double> all = std::exchange(*weights, {});
    for (const std::uint64_t id : *ids) weights->push_back(all[id]);
  }
  if (weights && weights->size() != count)
    throw std::invalid_argument(
        formatted("there are {} weights for {} rows", weights->size(), count));

  Shared<Sampler> order = SequentialSampler(count);
  if (shuffle) order = RandomSampler(count, seed);
  if (weights) order = WeightedSampler(*std::move(weights), count, seed);
  if (ids) order = ChainedSampler(SubsetSampler(*std::move(ids)), order);
  return order;
}

}  // namespace penstock::ops
