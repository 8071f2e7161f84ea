#include "ops/image/orientation.hpp"

#include <libexif/exif-data.h>

#include <cstring>
#include <memory>
#include <new>
#include <string>

#include "ops/core/text.hpp"

namespace penstock::ops {

void OrientationTags::read_exif(std::string_view exif) {
  if (exif_ || exif.empty()) return;
  const std::string block =
      (exif.starts_with("Exif") ? std::string() : std::string("Exif\0\0", 6)).append(exif);
  const std::unique_ptr<ExifData, decltype(&exif_data_unref)> data(exif_data_new(),
                                                                   exif_data_unref);
  if (!data) throw std::bad_alloc();
  // This option makes libexif invent tags.
  exif_data_unset_option(data.get(), EXIF_DATA_OPTION_FOLLOW_SPECIFICATION);
  exif_data_load_data(data.get(), reinterpret_cast<const unsigned char*>(block.data()),
                      static_cast<unsigned>(block.size()));
  const ExifEntry* const entry =
      exif_content_get_entry(data->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION);
  if (entry == nullptr || entry->size < 2) return;
  const ExifByteOrder order = exif_data_get_byte_order(data.get());
  exif_ = entry->format == EXIF_FORMAT_LONG && entry->size >= 4
              ? exif_get_long(entry->data, order)
              : exif_get_short(entry->data, order);
}

// The tag is an attribute or an element: tiff:Orientation="6" or <tiff:Orientation>6.
void OrientationTags::read_xmp(std::string_view xmp) {
  constexpr std::string_view tag = "tiff:Orientation";
  const std::size_t start = xmp.find(tag);
  if (xmp_ || start == std::string_view::npos) return;
  const std::size_t value = xmp.find_first_not_of("=\"'> \t\r\n", start + tag.size());
  if (value != std::string_view::npos) xmp_ = whole_number<std::uint32_t>(xmp.substr(value, 1));
}

Orientation OrientationTags::orientation() const noexcept {
  return Orientation::of_code(exif_.value_or(xmp_.value_or(1)));
}

Orientation Orientation::of_code(std::uint32_t code) noexcept {
  if (code < 1 || code > 8) return {};
  return {code >= 5, code % 4 == 2 || code % 4 == 3, code % 4 == 3 || code % 4 == 0};
}

Rect Orientation::stored(Rect part, Size whole) const noexcept {
  if (mirrors_x) part.x = whole.width - part.x - part.width;
  if (mirrors_y) part.y = whole.height - part.y - part.height;
  return transposed ? Rect{part.y, part.x, part.height, part.width} : part;
}

Tensor Orientation::turn(const Pixels& stored) const {
  const Size size = upright({stored.width, stored.height});
  Tensor image = new_image(size, stored.channels);
  auto copy_pixels = [&, out = image.mutable_values<std::uint8_t>().data()](auto bytes) mutable {
    const std::size_t x_step = transposed ? stored.stride : bytes;
    const std::size_t y_step = transposed ? bytes : stored.stride;
    for (std::size_t y = 0; y < size.height; ++y) {
      const std::uint8_t* const line = stored.data + (mirrors_y ? size.height - 1 - y : y) * y_step;
      for (std::size_t x = 0; x < size.width; ++x, out += bytes)
        std::memcpy(out, line + (mirrors_x ? size.width - 1 - x : x) * x_step, bytes);
    }
  };
  with_constant_channels(stored.channels, copy_pixels);
  return image;
}

}  // namespace penstock::ops
