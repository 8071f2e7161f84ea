#include "ops/image/encoded_image.hpp"

#include <string>

#include "ops/data_error.hpp"
#include "ops/image/formats.hpp"
#include "ops/text.hpp"

namespace penstock::ops {

void require_within_limit(Size size) {
  constexpr std::size_t longest_side = std::size_t{1} << 20U;
  if (std::uint64_t{size.width} * size.height <= most_pixels &&
      std::max(size.width, size.height) <= longest_side)
    return;
  throw BadRow(formatted("its {} x {} pixels are more than the limit of {}, or {} a side",
                         size.width, size.height, most_pixels, longest_side));
}

EncodedImage::EncodedImage(std::span<const std::byte> file) {
  const std::string_view format = image_format(file);
  const std::span bytes(reinterpret_cast<const std::uint8_t*>(file.data()), file.size());
  if (file.empty()) throw BadRow("the file is empty");
  if (format.empty()) throw BadRow("not a JPEG or PNG image");
  if (format != "JPEG" && format != "PNG")
    throw BadRow("the " + std::string(format) +
                 " format is not supported; convert it to JPEG or PNG");
  codec_ = format == "JPEG" ? open_jpeg(bytes) : open_png(bytes);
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

}  // namespace penstock::ops
