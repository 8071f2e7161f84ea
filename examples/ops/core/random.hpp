// Random bits as a pure function of a number: the same on every compiler and standard library.
#pragma once

#include <cstdint>

namespace penstock::ops {

/// The n-th output of the SplitMix64 generator that starts from `seed`.
constexpr std::uint64_t mix(std::uint64_t seed, std::uint64_t n) noexcept {
  std::uint64_t bits = seed + (n + 1) * 0x9E3779B97F4A7C15U;
  bits = (bits ^ (bits >> 30U)) * 0xBF58476D1CE4E5B9U;
  bits = (bits ^ (bits >> 27U)) * 0x94D049BB133111EBU;
  return bits ^ (bits >> 31U);
}

/// A stream of draws. Unlike the standard distributions, they are the same everywhere.
class Random {
 public:
  explicit Random(std::uint64_t seed) noexcept : seed_(seed) {}

  std::uint64_t bits() noexcept { return mix(seed_, drawn_++); }

  /// Uniform in [0, count). `count` must not be 0.
  std::uint64_t below(std::uint64_t count) noexcept {
    for (;;) {
      if (const std::uint64_t draw = bits(); draw >= (0 - count) % count) return draw % count;
    }
  }

  /// Uniform in [0, 1).
  double uniform() noexcept { return static_cast<double>(bits() >> 11U) * 0x1p-53; }

 private:
  std::uint64_t seed_;
  std::uint64_t drawn_ = 0;
};

}  // namespace penstock::ops
