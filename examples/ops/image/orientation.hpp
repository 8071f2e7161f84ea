// Orientation: how an image's stored pixels must be turned to be upright, as its metadata says.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "ops/image/pixels.hpp"

namespace penstock::ops {

/// To make an image upright, swap its axes if `transposed`, and then reverse each mirrored axis.
struct Orientation {
  /// From an EXIF or TIFF orientation code. An invalid code means upright.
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

/// Collects a file's orientation tags. EXIF overrides XMP, and the first tag of each kind counts.
class OrientationTags {
 public:
  /// `exif` may come with or without its "Exif" prefix.
  void read_exif(std::string_view exif);
  void read_xmp(std::string_view xmp);

  /// Upright if there is no tag, or its value is invalid.
  Orientation orientation() const noexcept;

 private:
  std::optional<std::uint32_t> exif_, xmp_;
};

}  // namespace penstock::ops
