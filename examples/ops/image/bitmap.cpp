// BMP, and PPM with its relatives, through Leptonica.
#include <allheaders.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstdlib>
#include <cstring>
#include <string>
#include <vector>

#include "ops/core/data_error.hpp"
#include "ops/image/codec.hpp"

namespace penstock::ops {
namespace {

struct DestroyPix {
  void operator()(PIX* pix) const noexcept { pixDestroy(&pix); }
};
using OwnedPix = std::unique_ptr<PIX, DestroyPix>;

// Leptonica would print its errors.
[[maybe_unused]] const int earlier_severity = setMsgSeverity(L_SEVERITY_NONE);

std::unique_ptr<Codec> image_of(OwnedPix pix, Samples samples, const std::string& format) {
  const bool is_rgb = pix && (samples == Samples::rgb || pixGetDepth(pix.get()) > 16);
  if (is_rgb) pix.reset(pixConvertTo32(pix.get()));
  if (!pix) throw BadRow("the " + format + " is damaged, truncated or of a kind not supported");
  const Size size{static_cast<std::size_t>(pixGetWidth(pix.get())),
                  static_cast<std::size_t>(pixGetHeight(pix.get()))};
  const DataType type = pixGetDepth(pix.get()) == 16 ? DataType::uint16 : DataType::uint8;
  auto image = std::make_unique<WholeImage>(size, is_rgb ? 3 : 1, type);
  std::uint8_t* out = image->row(0);
  for (int y = 0; y < pixGetHeight(pix.get()); ++y) {
    for (int x = 0; x < static_cast<int>(size.width); ++x) {
      l_uint32 value = 0;
      pixGetPixel(pix.get(), x, y, &value);
      if (is_rgb) value = std::byteswap(value);  // red was the highest byte
      const std::size_t bytes = is_rgb ? 3 : size_of(type);
      std::memcpy(out, &value, bytes);
      out += bytes;
    }
  }
  return image;
}

// For a two-colour BMP that Leptonica has already read successfully.
bool is_first_colour_darker(std::span<const std::uint8_t> file) {
  constexpr std::size_t header_at = 14;
  const auto palette =
      file.subspan(std::min<std::size_t>(header_at + file[header_at], file.size()));
  return palette.size() >= 8 &&
         palette[0] + palette[1] + palette[2] < palette[4] + palette[5] + palette[6];
}

// Up to release 1.87, Leptonica reads a binary PGM's 16-bit samples in the host's byte order.
void mend_byte_order(PIX* pix) {
  constexpr std::array<std::uint8_t, 15> one{'P', '5', '\n', '1', ' ',  '1', '\n', '6',
                                             '5', '5', '3',  '5', '\n', 0,   1};
  l_uint32 value = 0;
  pixGetPixel(OwnedPix(pixReadMemPnm(one.data(), one.size())).get(), 0, 0, &value);
  if (value == 1) return;
  const std::span words(pixGetData(pix), static_cast<std::size_t>(pixGetWpl(pix)) *
                                             static_cast<std::size_t>(pixGetHeight(pix)));
  for (l_uint32& two_samples : words) two_samples = std::rotl(std::byteswap(two_samples), 16);
}

void require_sides_within_limit(std::int64_t width, std::int64_t height) {
  require_within_limit(
      {static_cast<std::size_t>(std::abs(width)), static_cast<std::size_t>(std::abs(height))});
}

}  // namespace

std::unique_ptr<Codec> open_bmp(std::span<const std::uint8_t> file, Samples samples) {
  // Leptonica cannot read a BMP's size without its pixels.
  constexpr std::size_t sides_at = 18;
  std::array<std::int32_t, 2> sides{};
  if (file.size() < sides_at + sizeof sides) throw BadRow("the BMP is truncated");
  std::memcpy(sides.data(), &file[sides_at], sizeof sides);
  require_sides_within_limit(sides[0], sides[1]);
  // Leptonica cannot read BI_BITFIELDS, but the usual masks describe an uncompressed BMP's layout.
  constexpr std::size_t compression_at = 30, fields_at = 54;
  constexpr std::array<std::uint8_t, 12> usual_fields{0, 0, 255, 0, 0, 255, 0, 0, 255, 0, 0, 0};
  std::vector<std::uint8_t> plain;
  if (file.size() > fields_at && file[compression_at] == 3 &&
      std::ranges::starts_with(file.subspan(fields_at), usual_fields)) {
    plain.assign_range(file);
    plain[compression_at] = 0;
    file = plain;
  }
  OwnedPix pix(pixReadMemBmp(file.data(), file.size()));
  // Leptonica takes the palette from a BMP of one bit, and makes 1 mean the darker colour.
  if (pix && samples == Samples::stored && pixGetDepth(pix.get()) == 1 &&
      is_first_colour_darker(file))
    pixInvert(pix.get(), pix.get());
  return image_of(std::move(pix), samples, "BMP");
}

std::unique_ptr<Codec> open_pnm(std::span<const std::uint8_t> file, Samples samples) {
  int width = 0;
  int height = 0;
  if (readHeaderMemPnm(file.data(), file.size(), &width, &height, nullptr, nullptr, nullptr,
                       nullptr) != 0)
    return image_of(nullptr, samples, "PPM");
  require_sides_within_limit(width, height);
  OwnedPix pix(pixReadMemPnm(file.data(), file.size()));
  if (pix && file[1] == '5' && pixGetDepth(pix.get()) == 16) mend_byte_order(pix.get());
  return image_of(std::move(pix), samples, "PPM");
}

}  // namespace penstock::ops
