// Rectangles of 8-bit pixels, with their channels interleaved.
#pragma once

#include <cstddef>
#include <cstdint>
#include <stdexcept>
#include <type_traits>

#include "ops/core/tensor.hpp"

namespace penstock::ops {

struct Size {
  std::size_t width = 0, height = 0;
};

struct Rect {
  std::size_t x = 0, y = 0, width = 0, height = 0;
};

/// Throws std::invalid_argument for a shape that can only be channels x height x width.
inline void require_channels_last(const TensorSpec& image) {
  if (image.shape.rank() != 3 || image.shape[0] > 4 || image.shape[2] <= 16) return;
  throw std::invalid_argument("an image has its channels last, unlike " + to_string(image));
}

/// A view of a rectangle of pixels.
struct Pixels {
  /// Views a uint8 tensor of height x width x channels. Throws std::invalid_argument for any other.
  static Pixels of(const Tensor& image);

  Pixels part(const Rect& rect) const noexcept {
    return {row(rect.y) + rect.x * channels, rect.width, rect.height, channels, stride};
  }
  const std::uint8_t* row(std::size_t y) const noexcept { return data + y * stride; }

  const std::uint8_t* data;
  std::size_t width, height, channels, stride;
};

/// Calls loop(channels), with a constant for the common counts, so that the loop is unrolled.
template <class Loop>
[[gnu::always_inline]] inline void with_constant_channels(std::size_t channels, Loop&& loop) {
  if (channels == 3) return loop(std::integral_constant<std::size_t, 3>());
  if (channels == 1) return loop(std::integral_constant<std::size_t, 1>());
  loop(channels);
}

/// Allocates an image, whose pixels are not initialised.
Tensor new_image(Size size, std::size_t channels = 3);

Tensor copy_of(const Pixels& pixels);

}  // namespace penstock::ops
