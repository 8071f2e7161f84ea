#include "ops/image/encoded_image.hpp"

#include <string>

#include "ops/core/data_error.hpp"
#include "ops/core/text.hpp"
#include "ops/image/formats.hpp"

namespace penstock::ops {

EncodedImage::EncodedImage(std::span<const std::byte> file, Samples samples) {
  if (file.empty()) throw BadRow("the file is empty");
  const ImageFormat* const format = image_format(file);
  if (format == nullptr) throw BadRow("not a JPEG, PNG, WebP, GIF, BMP, TIFF or PPM image");
  if (format->open == nullptr) {
    throw BadRow(
        formatted("the {} format is not supported; convert it to JPEG or PNG", format->name));
  }
  codec_ = format->open({reinterpret_cast<const std::uint8_t*>(file.data()), file.size()}, samples);
}

Size EncodedImage::size(std::size_t shrink) const noexcept {
  const Size whole = orientation().upright(codec_->size);
  return {(whole.width + shrink - 1) / shrink, (whole.height + shrink - 1) / shrink};
}

std::size_t EncodedImage::shrink_up_to(double most) const noexcept {
  std::size_t shrink = codec_->most_shrink;
  while (shrink > 1 && static_cast<double>(shrink) > most) shrink /= 2;
  return shrink;
}

Pixels EncodedImage::decode(const Rect& part, std::size_t shrink) {
  const Size whole = size(shrink);
  if (part.width == 0 || part.height == 0 || part.x + part.width > whole.width ||
      part.y + part.height > whole.height)
    throw std::out_of_range("the part to decode is not inside the image");
  const Pixels stored = codec_->read(shrink, orientation().stored(part, whole));
  if (orientation().is_upright()) return stored;
  turned_ = orientation().turn(stored);
  return Pixels::of(turned_);
}

Tensor EncodedImage::decode_whole(std::size_t shrink) {
  return copy_of(decode({0, 0, size(shrink).width, size(shrink).height}, shrink));
}

Tensor decode_mask(std::span<const std::byte> file) {
  EncodedImage image(file, Samples::stored);
  const auto bytes = std::make_shared<const Tensor>(image.decode_whole());
  const Shape& shape = bytes->shape();
  const std::int64_t channels = shape[2] / static_cast<std::int64_t>(size_of(image.type()));
  return {{image.type(),
           channels == 1 ? Shape{shape[0], shape[1]} : Shape{shape[0], shape[1], channels}},
          bytes->bytes().data(),
          bytes};
}

}  // namespace penstock::ops
