// PNG, through libpng.
#include <png.h>

#include <algorithm>
#include <new>
#include <sstream>
#include <string>

#include "ops/core/data_error.hpp"
#include "ops/core/text.hpp"
#include "ops/image/codec.hpp"

namespace penstock::ops {
namespace {

// libpng lets an error handler leave by any means, and holds nothing that needs unwinding.
struct Reader {
  Reader() {
    if (info == nullptr) throw std::bad_alloc();
  }
  Reader(const Reader&) = delete;
  Reader& operator=(const Reader&) = delete;
  ~Reader() { png_destroy_read_struct(&png, &info, nullptr); }

  png_structp png = png_create_read_struct(
      PNG_LIBPNG_VER_STRING, nullptr,
      [](png_structp, const char* message) {
        throw BadRow(std::string("the PNG is damaged: ") + message);
      },
      [](png_structp, const char*) {});
  png_infop info = png_create_info_struct(png);
};

struct CutOff : BadRow {
  explicit CutOff(png_const_structp png)
      : BadRow("the PNG is truncated"),
        is_at_end_marker((png_get_io_state(png) & PNG_IO_CHUNK_HDR) != 0 ||
                         png_get_io_chunk_type(png) == 0x49454E44) {}

  bool is_at_end_marker;  // between two chunks, or within IEND
};

// Decodes ImageMagick's raw profile: a name, a length, and lines of hexadecimal digits.
std::string raw_profile(std::string_view text) {
  std::istringstream lines{std::string(text)};
  std::string line;
  lines >> line >> line;
  std::string bytes;
  while (lines >> line) {
    for (std::size_t i = 0; i + 1 < line.size(); i += 2)
      bytes +=
          static_cast<char>(whole_number<int>(std::string_view(line).substr(i, 2), 16).value_or(0));
  }
  return bytes;
}

Orientation orientation_in_chunks(const Reader& reader) {
  OrientationTags tags;
  png_uint_32 length = 0;
  if (png_bytep exif = nullptr; png_get_eXIf_1(reader.png, reader.info, &length, &exif) != 0)
    tags.read_exif({reinterpret_cast<const char*>(exif), length});
  png_textp texts = nullptr;
  const int count = png_get_text(reader.png, reader.info, &texts, nullptr);
  for (const png_text& text : std::span(texts, static_cast<std::size_t>(count))) {
    const std::string_view key = text.key;
    if (key == "XML:com.adobe.xmp") tags.read_xmp(text.text);
    if (key == "Raw profile type xmp") tags.read_xmp(raw_profile(text.text));
    if (key == "Raw profile type exif" || key == "Raw profile type APP1")
      tags.read_exif(raw_profile(text.text));
  }
  return tags.orientation();
}

}  // namespace

// A PNG is decoded whole, since its rows depend on those above, and EXIF may follow them.
std::unique_ptr<Codec> open_png(std::span<const std::uint8_t> file, Samples samples) {
  Reader reader;
  png_structp png = reader.png;
  png_set_read_fn(png, &file, [](png_structp self, png_bytep out, std::size_t count) {
    auto& rest = *static_cast<std::span<const std::uint8_t>*>(png_get_io_ptr(self));
    if (count > rest.size()) throw CutOff(self);
    std::copy_n(rest.begin(), count, out);
    rest = rest.subspan(count);
  });
  png_set_user_limits(png, PNG_UINT_31_MAX, PNG_UINT_31_MAX);
  png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_NEVER, nullptr, -1);  // such as profiles
  // These chunks may hold the orientation. Any beyond the size and count limits below is skipped.
  png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_AS_DEFAULT,
                              reinterpret_cast<png_const_bytep>("eXIf\0iTXt\0tEXt\0zTXt"), 4);
  png_set_chunk_malloc_max(png, 1U << 20U);
  png_set_chunk_cache_max(png, 256);
  png_read_info(png, reader.info);
  const Size size{png_get_image_width(png, reader.info), png_get_image_height(png, reader.info)};
  require_within_limit(size);

  if (samples == Samples::rgb) {
    png_set_expand(png);
    png_set_strip_16(png);
    png_set_gray_to_rgb(png);
    png_set_strip_alpha(png);
  } else {
    png_set_packing(png);
    png_set_swap(png);
  }
  const int passes = png_set_interlace_handling(png);
  png_read_update_info(png, reader.info);
  auto image = std::make_unique<WholeImage>(
      size, png_get_channels(png, reader.info),
      png_get_bit_depth(png, reader.info) == 16 ? DataType::uint16 : DataType::uint8);
  for (int pass = 0; pass < passes; ++pass) {
    for (std::size_t y = 0; y < size.height; ++y) png_read_row(png, image->row(y), nullptr);
  }
  try {
    png_read_end(png, reader.info);
  } catch (const CutOff& cut) {
    if (!cut.is_at_end_marker) throw;
  }
  image->orientation = orientation_in_chunks(reader);
  return image;
}

}  // namespace penstock::ops
