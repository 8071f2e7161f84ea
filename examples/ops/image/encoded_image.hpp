// EncodedImage: an image file in memory, seen upright.
//
// The content says which format it has. Every fault is a BadRow: another format, a damaged or
// truncated file, or more than most_pixels, which is refused before allocating. Decoding a part
// gives exactly the pixels that decoding the whole would. Damage wholly below a JPEG's part may go
// unseen.
#pragma once

#include <memory>
#include <span>

#include "ops/image/codec.hpp"

namespace penstock::ops {

class EncodedImage {
 public:
  /// `file` must outlive this object.
  explicit EncodedImage(std::span<const std::byte> file, Samples samples = Samples::rgb);

  /// The upright size at 1 / `shrink`, rounded up.
  Size size(std::size_t shrink = 1) const noexcept;

  /// The largest `shrink` that the format can decode directly, up to `most`.
  std::size_t shrink_up_to(double most) const noexcept;

  DataType type() const noexcept { return codec_->type; }
  const Orientation& orientation() const noexcept { return codec_->orientation; }

  /// Decodes a part of size(shrink). Call it only once. The pixels last as long as this object.
  Pixels decode(const Rect& part, std::size_t shrink = 1);

  Tensor decode_whole(std::size_t shrink = 1);

 private:
  std::unique_ptr<Codec> codec_;
  Tensor turned_{DataType::uint8, {}};
};

/// A file's stored values, as height x width or, with several channels, height x width x channels.
Tensor decode_mask(std::span<const std::byte> file);

}  // namespace penstock::ops
