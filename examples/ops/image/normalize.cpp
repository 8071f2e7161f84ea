#include "ops/image/normalize.hpp"

#include <algorithm>
#include <cmath>
#include <memory>
#include <stdexcept>

#include "ops/core/text.hpp"
#include "ops/core/vectorized.hpp"
#include "ops/image/pixels.hpp"

namespace penstock::ops {
namespace {

// pixel / 255 without a division. Multiplying by 1 / 255 is off by a bit for many pixels; the
// rounding error of 1 / 765 is small enough to be right for all 256, as the tests check.
[[gnu::always_inline]] inline float to_unit(std::uint8_t pixel) noexcept {
  return static_cast<float>(pixel) * 3.0F * (1.0F / 765.0F);
}

template <class Count>
[[gnu::always_inline]] inline void to_planes(const std::uint8_t* __restrict in, std::size_t pixels,
                                             Count channels, float* __restrict out) noexcept {
  for (std::size_t i = 0; i < pixels; ++i) {
    for (std::size_t c = 0; c < channels; ++c) out[c * pixels + i] = to_unit(in[i * channels + c]);
  }
}

template <class Bits, class Count>
void look_up(const std::uint8_t* __restrict in, std::size_t pixels, Count channels,
             const std::uint32_t* __restrict table, std::byte* plane) noexcept {
  Bits* __restrict const out = std::start_lifetime_as_array<Bits>(plane, pixels);
#pragma GCC unroll 8
  for (std::size_t i = 0; i < pixels; ++i) out[i] = static_cast<Bits>(table[in[i * channels]]);
}

}  // namespace

std::string to_string(const Normalization& normalization) {
  return formatted("mean {}, deviation {}, {}", normalization.mean, normalization.deviation,
                   to_string(normalization.type));
}

Normalizer::Normalizer(const Normalization& normalization)
    : type_(normalization.type), is_plain_(normalization == Normalization()) {
  if (type_ != DataType::float32 && type_ != DataType::float16 && type_ != DataType::bfloat16)
    throw std::invalid_argument("images are normalized to float32, float16 or bfloat16");
  const auto [fewer, more] =
      std::minmax({normalization.mean.size(), normalization.deviation.size()});
  if (fewer == 0 || (fewer != 1 && fewer != more) || more > Normalization::most_channels)
    throw std::invalid_argument(
        "mean and std each need one value, or one for each of up to 4 channels");
  tables_.resize(more);
  for (std::size_t channel = 0; channel < more; ++channel) {
    const float mean = normalization.mean_of(channel);
    const float deviation = normalization.deviation_of(channel);
    if (!std::isfinite(mean) || !std::isfinite(deviation) || deviation <= 0)
      throw std::invalid_argument("a mean must be finite, and a std finite and above 0");
    for (std::size_t level = 0; level < 256; ++level) {
      const float value = (static_cast<float>(level) / 255 - mean) / deviation;
      tables_[channel][level] = static_cast<std::uint32_t>(*element_bits(type_, value));
    }
  }
}

TensorSpec Normalizer::result_for(const TensorSpec& image) const {
  const Shape& shape = image.shape;
  if (image.type != DataType::uint8 || shape.rank() < 2 || shape.rank() > 3) {
    throw std::invalid_argument("only uint8 images of 2 or 3 axes can be normalized, not " +
                                to_string(image));
  }
  require_channels_last(image);
  const std::int64_t channels = shape.rank() == 3 ? shape[2] : 1;
  if (tables_.size() != 1 && std::ssize(tables_) != channels) {
    throw std::invalid_argument(formatted("mean and std are for {} channels, but the images are {}",
                                          tables_.size(), to_string(image)));
  }
  return {type_, {channels, shape[0], shape[1]}};
}

void Normalizer::operator()(const Tensor& image, std::byte* out) const noexcept {
  const Shape& shape = image.shape();
  const auto* const in = reinterpret_cast<const std::uint8_t*>(image.bytes().data());
  const auto pixels = static_cast<std::size_t>(shape[0] * shape[1]);
  const auto channels = static_cast<std::size_t>(shape.rank() == 3 ? shape[2] : 1);
  if (is_plain_) {
    float* const floats = std::start_lifetime_as_array<float>(out, pixels * channels);
    return vectorized([=]() __attribute__((always_inline)) {
      with_constant_channels(channels, [=](auto count) __attribute__((always_inline)) {
        to_planes(in, pixels, count, floats);
      });
    });
  }
  with_constant_channels(channels, [&](auto count) {
    const auto fill = type_ == DataType::float32 ? look_up<std::uint32_t, decltype(count)>
                                                 : look_up<std::uint16_t, decltype(count)>;
    for (std::size_t c = 0; c < channels; ++c) {
      fill(in + c, pixels, count, tables_[c % tables_.size()].data(),
           out + c * pixels * size_of(type_));
    }
  });
}

Tensor Normalizer::undo(const Tensor& batch) const {
  const Shape& shape = batch.shape();
  Tensor images(DataType::uint8, {shape[0], shape[2], shape[3], shape[1]});
  const std::span<std::uint8_t> out = images.mutable_values<std::uint8_t>();
  const auto channels = static_cast<std::size_t>(shape[1]);
  const auto pixels = static_cast<std::size_t>(shape[2] * shape[3]);
  for (std::size_t i = 0; i < out.size(); ++i) {
    const std::size_t plane = i / pixels;
    const Table& table = tables_[plane % channels % tables_.size()];
    std::uint32_t bits = 0;
    std::memcpy(&bits, &batch.bytes()[i * size_of(type_)], size_of(type_));
    out[(plane / channels * pixels + i % pixels) * channels + plane % channels] =
        static_cast<std::uint8_t>(std::ranges::find(table, bits) - table.begin());
  }
  return images;
}

}  // namespace penstock::ops
