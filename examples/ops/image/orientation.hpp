// Orientation: how an image's stored pixels must be turned to be upright, as its metadata says.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "ops/image/pixels.hpp"

namespace penstock::ops {

/// Upright, the axes are swapped if `transposed`, and then run backwards if mirrored.
struct Orientation {
  /// By the number that EXIF and TIFF give it. One that makes no sense means upright.
  static Orientation of_code(std::uint32_t code) noexcept;

  bool is_upright() const noexcept { return !transposed && !mirrors_x && !mirrors_y; }

  Size upright(Size stored) const noexcept {
    return transposed ? Size{stored.height, stored.width} : stored;
  }

  /// Where a part of the upright image is stored.
  Rect stored(Rect part, Size whole) const noexcept;

  Tensor turn(const Pixels& stored) const;

  bool transposed = false, mirrors_x = false, mirrors_y = false;
};

/// Gathers what a file's metadata says. EXIF goes before XMP, and the first of a kind counts.
class OrientationTags {
 public:
  /// With or without its "Exif" prefix.
  void read_exif(std::string_view exif);
  void read_xmp(std::string_view xmp);

  /// Upright if nothing says, or what it says makes no sense.
  Orientation orientation() const noexcept;

 private:
  std::optional<std::uint32_t> exif_, xmp_;
};

}  // namespace penstock::ops
