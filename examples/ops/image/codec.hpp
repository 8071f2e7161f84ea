// Codec: the reader of one image file, in its stored orientation. Part of EncodedImage.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <utility>

#include "ops/image/orientation.hpp"
#include "ops/image/pixels.hpp"

namespace penstock::ops {

/// What a file's pixels are read as.
enum class Samples {
  rgb,     ///< 8 bits each. Alpha is dropped, and no profile or gamma is applied, as in Pillow.
  stored,  ///< a mask's: palette indices, grey levels or channels, in their own type
};

class Codec {
 public:
  virtual ~Codec() = default;

  /// Decodes a part of the image at 1 / `shrink` of its size. Call it only once. The pixels last as
  /// long as the codec.
  virtual Pixels read(std::size_t shrink, const Rect& part) = 0;

  Size size;
  Orientation orientation;
  std::size_t most_shrink = 1;      ///< a power of two
  DataType type = DataType::uint8;  ///< of a sample. Pixels count each of its bytes as a channel.
};

/// For the formats that are decoded whole on opening.
class WholeImage final : public Codec {
 public:
  /// Throws BadRow above the limits. The pixels are not initialised.
  WholeImage(Size whole, std::size_t channels, DataType sample = DataType::uint8);

  std::uint8_t* row(std::size_t y) noexcept { return data_ + y * stride_; }
  Pixels read(std::size_t /*shrink*/, const Rect& part) override {
    return Pixels::of(pixels_).part(part);
  }

 private:
  Tensor pixels_{DataType::uint8, {}};
  std::uint8_t* data_;
  std::size_t stride_;
};

inline constexpr std::uint64_t most_pixels = std::uint64_t{1} << 28U;

/// Throws BadRow for no pixels, more than most_pixels, or a side longer than 2^20.
void require_within_limit(Size size);

/// Opens a file at its first image. Both this and the codec's read() throw BadRow.
using OpenCodec = std::unique_ptr<Codec>(std::span<const std::uint8_t> file, Samples samples);

OpenCodec open_jpeg, open_png, open_webp, open_gif, open_tiff, open_bmp, open_pnm;

}  // namespace penstock::ops
