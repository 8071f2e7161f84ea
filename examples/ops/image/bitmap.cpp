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
  // Nor does it read bit fields, though the usual ones only say what a plain file has anyway.
  constexpr std::size_t compression_at = 30, fields_at = 54;
  constexpr std::array<std::uint8_t, 12> usual_fields{0, 0, 255, 0, 0, 255, 0, 0, 255, 0, 0, 0};
  std::vector<std::uint8_t> plain;
  if (file.size() > fields_at && file[compression_at] == 3 &&
      std::ranges::starts_with(file.subspan(fields_at), usual_fields)) {
    plain.assign_range(file);
    plain[compression_at] = 0;
    file = plain;
  }
  return image_of(OwnedPix(pixReadMemBmp(file.data(), file.size())), samples, "BMP");
}

std::unique_ptr<Codec> open_pnm(std::span<const std::uint8_t> file, Samples samples) {
  int width = 0;
  int height = 0;
  if (readHeaderMemPnm(file.data(), file.size(), &width, &height, nullptr, nullptr, nullptr,
                       nullptr) != 0)
    return image_of(nullptr, samples, "PPM");
  require_sides_within_limit(width, height);
  return image_of(OwnedPix(pixReadMemPnm(file.data(), file.size())), samples, "PPM");
}

}  // namespace penstock::ops
