// Samplers: which row ids an epoch has, and in what order.
//
// A sampler is a pure function of epoch and position. So any thread can jump to any position, and a
// sampler has no state to save.
#pragma once

#include <cstdint>
#include <span>

namespace penstock::ops {

class Sampler {
 public:
  virtual ~Sampler() = default;

  /// The number of ids in each epoch.
  virtual std::uint64_t size() const = 0;

  /// The ids from position `first` on. Throws std::out_of_range past size().
  void sample(std::uint64_t epoch, std::uint64_t first, std::span<std::uint64_t> ids) const;

  std::uint64_t at(std::uint64_t epoch, std::uint64_t position) const;

  /// Whether an epoch may have an id twice. Each occurrence then gets its own random draws.
  virtual bool may_repeat() const { return true; }

  /// Maps this rank's position to its position in the order of all the ranks together.
  virtual std::uint64_t global_position(std::uint64_t position) const { return position; }

 private:
  virtual void fill(std::uint64_t epoch, std::uint64_t first,
                    std::span<std::uint64_t> ids) const = 0;
};

/// 0, 1, 2, ... in every epoch.
class SequentialSampler final : public Sampler {
 public:
  explicit SequentialSampler(std::uint64_t rows) noexcept : rows_(rows) {}
  std::uint64_t size() const override { return rows_; }
  bool may_repeat() const override { return false; }

 private:
  void fill(std::uint64_t epoch, std::uint64_t first, std::span<std::uint64_t> ids) const override;

  std::uint64_t rows_;
};

/// Every row once, in an order that seed and epoch decide. It takes O(1) memory and O(1) expected
/// time for each id, and is the same on every platform.
class RandomSampler final : public Sampler {
 public:
  explicit RandomSampler(std::uint64_t rows, std::uint64_t seed = 0) noexcept
      : rows_(rows), seed_(seed) {}
  std::uint64_t size() const override { return rows_; }
  bool may_repeat() const override { return false; }

 private:
  void fill(std::uint64_t epoch, std::uint64_t first, std::span<std::uint64_t> ids) const override;

  std::uint64_t rows_;
  std::uint64_t seed_;
};

}  // namespace penstock::ops
