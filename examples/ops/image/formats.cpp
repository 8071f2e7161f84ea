#include "ops/image/formats.hpp"

#include <algorithm>
#include <array>
#include <string>

#include "ops/text.hpp"

namespace penstock::ops {
namespace {

using namespace std::string_view_literals;

struct Signature {
  std::string_view format;
  std::string_view bytes;  // '?' is any
};

constexpr std::array<Signature, 15> signatures{{
    {"JPEG", "\xFF\xD8\xFF"},
    {"PNG", "\x89PNG"},
    {"GIF", "GIF8"},
    {"WebP", "RIFF????WEBP"},
    {"BMP", "BM????\0\0\0\0"sv},
    {"TIFF", "II*\0"sv},
    {"TIFF", "MM\0*"sv},
    {"AVIF", "????ftypavi"},
    {"HEIF", "????ftyphei"},
    {"HEIF", "????ftypmif1"},
    {"JPEG XL", "\xFF\x0A"},
    {"JPEG XL", "????JXL "},
    {"JPEG 2000", "????jP  "},
    {"PGM", "P5\n"},
    {"PPM", "P6\n"},
}};

constexpr std::string_view extensions =
    ".jpg.jpeg.jpe.jfif.jif.png.apng.gif.webp.bmp.tif.tiff.avif.heic.heif.jxl.jp2.pbm.pgm.ppm.pnm."
    "tga.exr.dng.cr2.cr3.nef.arw.";

}  // namespace

std::string_view image_format(std::span<const std::byte> start) noexcept {
  const auto fits = [](char wanted, std::byte found) {
    return wanted == '?' || static_cast<std::byte>(wanted) == found;
  };
  for (const auto& [format, bytes] : signatures) {
    if (start.size() >= bytes.size() && std::ranges::equal(bytes, start.first(bytes.size()), fits))
      return format;
  }
  return {};
}

NameSays judge_name(std::string_view file_name) {
  const std::size_t dot = file_name.rfind('.');
  if (dot == std::string_view::npos) return NameSays::nothing;
  const std::string extension = lower_case(std::string(file_name.substr(dot))) + '.';
  if (extensions.contains(extension)) return NameSays::image;
  // What follows the dot in "scan 1.5" or "a.jpg?w=640" is no extension.
  const bool is_one = extension.size() <= 9 && extension[1] >= 'a' && extension[1] <= 'z' &&
                      extension.find_first_of("?_ ") == std::string::npos;
  return is_one ? NameSays::no_image : NameSays::nothing;
}

bool is_hidden(std::string_view name) noexcept {
  constexpr std::array<std::string_view, 5> added{"__MACOSX", "@eaDir", "$RECYCLE.BIN",
                                                  "lost+found", "System Volume Information"};
  return name.starts_with('.') || std::ranges::contains(added, name);
}

}  // namespace penstock::ops
