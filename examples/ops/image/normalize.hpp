// Images from uint8, height x width x channels, to floats, channels first.
//
// Each value is (pixel / 255 - mean) / deviation, every step rounded to float32 as PyTorch does,
// and then rounded to the type.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "ops/core/tensor.hpp"

namespace penstock::ops {

struct Normalization {
  static constexpr std::size_t most_channels = 4;

  bool operator==(const Normalization&) const = default;

  /// `mean` and `deviation` each have one value for all the channels, or one for each.
  float mean_of(std::size_t channel) const { return mean[mean.size() == 1 ? 0 : channel]; }
  float deviation_of(std::size_t channel) const {
    return deviation[deviation.size() == 1 ? 0 : channel];
  }

  std::vector<float> mean = {0};
  std::vector<float> deviation = {1};
  DataType type = DataType::float32;  ///< or float16 or bfloat16
};

std::string to_string(const Normalization& normalization);

class Normalizer {
 public:
  /// Throws std::invalid_argument, saying what is wrong.
  explicit Normalizer(const Normalization& normalization = {});

  /// The spec of an image once normalized. An image with two axes has one channel. Throws
  /// std::invalid_argument for anything but a uint8 image that suits this normalization.
  TensorSpec result_for(const TensorSpec& image) const;

  /// Normalizes into `out`. The image must be one that result_for() accepts.
  void operator()(const Tensor& image, std::byte* out) const noexcept;

  /// Recovers the uint8 pixels of a normalized batch, as far as its type's precision allows.
  Tensor undo(const Tensor& batch) const;

 private:
  using Table = std::array<std::uint32_t, 256>;

  DataType type_;
  bool is_plain_;              // pixel / 255 as float32
  std::vector<Table> tables_;  // the result for each level; one table, or one for each channel
};

}  // namespace penstock::ops
