// ImageOptions, and the part of an image that they choose. The rules are torchvision's.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <utility>

#include "ops/core/random.hpp"
#include "ops/image/orientation.hpp"
#include "ops/image/pixels.hpp"
#include "ops/image/resizer.hpp"

namespace penstock::ops {

struct ImageSize {
  ImageSize(std::size_t side) noexcept : height(side), width(side) {}
  ImageSize(std::size_t rows, std::size_t columns) noexcept : height(rows), width(columns) {}

  std::size_t height, width;
};

/// "224", or such as "96x128".
std::string to_string(ImageSize size);

/// The image options other than the size and whether to augment.
struct CropOptions {
  using Range = std::pair<double, double>;

  /// Throws std::invalid_argument for a wrong value, or one that would have no effect.
  void check(ImageSize size, bool augment) const;

  /// The options that are not at their defaults, each after a comma. Stored cache keys and resume
  /// states depend on this text.
  std::string description() const;

  /// The short side before a centre crop. By default the crop takes 224 / 256 of what it could.
  std::optional<std::size_t> resize = std::nullopt;
  Interpolation interpolation = Interpolation::bilinear;

  /// For augmenting: the least and most of the area in a crop, by default 0.08 and 1, and the
  /// share of the images that are mirrored, by default half.
  std::optional<Range> crop_scale = std::nullopt;
  std::optional<double> flip = std::nullopt;
};

/// A part of an image, and the window in that part which is resized.
struct Crop {
  Rect part;
  Window x, y;
  bool is_mirrored = false;
};

/// The centre crop of an image of size `whole`, decoded at 1 / `shrink` and oriented by `turned`.
Crop centre_crop(Size whole, ImageSize size, const CropOptions& options, std::size_t shrink = 1,
                 Orientation turned = {});

/// A random rectangle with an aspect ratio from 3:4 to 4:3.
Rect draw_crop(Size size, Random& random, const CropOptions& options = {}) noexcept;
Crop random_crop(Size size, Random& random, const CropOptions& options) noexcept;

/// How many times smaller an image may be decoded, and still have enough pixels for any crop.
double most_shrink_for_centre(Size whole, ImageSize size, const CropOptions& options) noexcept;
double most_shrink_for_random(Size whole, ImageSize size, const CropOptions& options) noexcept;

}  // namespace penstock::ops
