#include "ops/image/formats.hpp"

#include <algorithm>
#include <array>
#include <string>

#include "ops/core/text.hpp"
#include "ops/io/file_names.hpp"

namespace penstock::ops {
namespace {

using namespace std::string_view_literals;

constexpr auto image_formats = std::to_array<ImageFormat>({
    {"JPEG", "\xFF\xD8\xFF", open_jpeg},
    {"PNG", "\x89PNG", open_png},
    {"GIF", "GIF8", open_gif},
    {"WebP", "RIFF????WEBP", open_webp},
    {"BMP", "BM????\0\0\0\0"sv, open_bmp},
    {"Canon raw", "II*\0????CR"sv},
    {"TIFF", "II*\0"sv, open_tiff},
    {"TIFF", "MM\0*"sv, open_tiff},
    {"TIFF", "II+\0"sv, open_tiff},
    {"TIFF", "MM\0+"sv, open_tiff},
    {"AVIF", "????ftypavi"},
    {"HEIF", "????ftyphei"},
    {"HEIF", "????ftypmif1"},
    {"JPEG XL", "\xFF\x0A"},
    {"JPEG XL", "????JXL "},
    {"JPEG 2000", "????jP  "},
    {"PBM", "P1\n", open_pnm},
    {"PGM", "P2\n", open_pnm},
    {"PPM", "P3\n", open_pnm},
    {"PBM", "P4\n", open_pnm},
    {"PGM", "P5\n", open_pnm},
    {"PPM", "P6\n", open_pnm},
    {"PGM", "P5 ", open_pnm},
    {"PPM", "P6 ", open_pnm},
});

constexpr std::string_view extensions =
    ".jpg.jpeg.jpe.jfif.jif.png.apng.gif.webp.bmp.tif.tiff.avif.heic.heif.jxl.jp2.pbm.pgm.ppm.pnm."
    "tga.exr.dng.cr2.cr3.nef.arw.";

}  // namespace

const ImageFormat* image_format(std::span<const std::byte> start) noexcept {
  const auto fits = [](std::byte found, char wanted) {
    return wanted == '?' || static_cast<std::byte>(wanted) == found;
  };
  for (const ImageFormat& format : image_formats) {
    if (std::ranges::starts_with(start, format.signature, fits)) return &format;
  }
  return nullptr;
}

NameSays judge_name(std::string_view path) {
  const std::string_view file_name = base_name(path);
  const std::size_t dot = file_name.rfind('.');
  if (dot == std::string_view::npos) return NameSays::nothing;
  const std::string extension = lower_case(std::string(file_name.substr(dot))) + '.';
  if (extensions.contains(extension)) return NameSays::image;
  // What follows the dot in "scan 1.5" or "a.jpg?w=640" is no extension.
  const bool is_one = extension.size() <= 9 && extension[1] >= 'a' && extension[1] <= 'z' &&
                      extension.find_first_of("?_ ") == std::string::npos;
  return is_one ? NameSays::no_image : NameSays::nothing;
}

}  // namespace penstock::ops
