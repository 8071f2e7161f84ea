#include "ops/image/crop.hpp"

#include <algorithm>
#include <cmath>
#include <stdexcept>

#include "ops/core/text.hpp"

namespace penstock::ops {
namespace {

constexpr CropOptions::Range usual_scale{0.08, 1};
constexpr double usual_flip = 0.5;
constexpr double widest = 4.0 / 3;

double real(std::size_t count) { return static_cast<double>(count); }
std::size_t whole_part(double number) { return static_cast<std::size_t>(std::max(number, 0.0)); }

// A side that is `from` long becomes `to` long.
struct Scale {
  bool operator<(const Scale& other) const noexcept { return to * other.from < other.to * from; }

  std::size_t to, from;
};

// An image that would not cover the crop is enlarged until it does.
Scale scale_for_centre(Size whole, ImageSize size, const CropOptions& options) {
  if (!options.resize) {
    return std::max(Scale{size.height * 256 / 224, whole.height},
                    Scale{size.width * 256 / 224, whole.width});
  }
  return std::max({Scale{*options.resize, std::min(whole.width, whole.height)},
                   Scale{size.height, whole.height}, Scale{size.width, whole.width}});
}

}  // namespace

std::string to_string(ImageSize size) {
  return size.height == size.width ? std::to_string(size.width)
                                   : formatted("{}x{}", size.height, size.width);
}

void CropOptions::check(ImageSize size, bool augment) const {
  const auto require = [](bool holds, const char* rule) {
    if (!holds) throw std::invalid_argument(rule);
  };
  require(!resize || !augment, "resize is for the centre crop, and has no effect with augment");
  require(!resize || (*resize >= std::min(size.height, size.width) && *resize <= 65'536),
          "resize must be from the size's shorter side to 65536");
  require(!crop_scale || augment, "crop_scale needs augment");
  require(flip.value_or(0) == 0 || augment, "flip needs augment");
  const auto [least, most] = crop_scale.value_or(usual_scale);
  require(least > 0 && least <= most && most <= 1,
          "crop_scale must be two shares of the area, with 0 < least <= most <= 1");
  require(flip.value_or(0) >= 0 && flip.value_or(0) <= 1, "flip must be from 0 to 1");
}

std::string CropOptions::description() const {
  std::string text;
  if (resize) text += formatted(", resized to {}", *resize);
  if (interpolation == Interpolation::bicubic) text += ", bicubic";
  if (crop_scale.value_or(usual_scale) != usual_scale)
    text += formatted(", crops of {} to {}", crop_scale->first, crop_scale->second);
  if (flip.value_or(usual_flip) != usual_flip) text += formatted(", mirroring {}", *flip);
  return text;
}

Crop centre_crop(Size whole, ImageSize size, const CropOptions& options, std::size_t shrink,
                 Orientation turned) {
  const Scale scale = scale_for_centre(whole, size, options);
  const double support = options.interpolation == Interpolation::bicubic ? 2 : 1;
  struct Axis {
    std::size_t first, count;  // the pixels that the filter reads
    Window window;
  };
  // Shrinking leaves a partial pixel, which mirroring puts first.
  const auto axis = [&](std::size_t length, std::size_t wanted, bool mirrored) -> Axis {
    const std::size_t resized = scale.to * length / scale.from;
    const double extent = real(length) / real(shrink);
    const double step = extent / real(resized);
    const double start = std::nearbyint(real(resized - wanted) / 2) * step +
                         (mirrored ? std::ceil(extent) - extent : 0);
    const double reach = support * std::max(step, 1.0);
    const std::size_t first = whole_part(start - reach);
    const std::size_t end =
        whole_part(std::ceil(std::min(start + real(wanted) * step + reach, extent)));
    return {first, end - first, {start - real(first), real(wanted) * step}};
  };
  const Axis x = axis(whole.width, size.width, turned.mirrors_x);
  const Axis y = axis(whole.height, size.height, turned.mirrors_y);
  return {{x.first, y.first, x.count, y.count}, x.window, y.window};
}

Rect draw_crop(Size size, Random& random, const CropOptions& options) noexcept {
  const auto [least, most] = options.crop_scale.value_or(usual_scale);
  for (int attempt = 0; attempt < 10; ++attempt) {
    const double area =
        real(size.width) * real(size.height) * (least + (most - least) * random.uniform());
    const double shape = std::pow(widest, 2 * random.uniform() - 1);
    const std::size_t width = whole_part(std::round(std::sqrt(area * shape)));
    const std::size_t height = whole_part(std::round(std::sqrt(area / shape)));
    if (width == 0 || height == 0 || width > size.width || height > size.height) continue;
    return {random.below(size.width - width + 1), random.below(size.height - height + 1), width,
            height};
  }
  const std::size_t width =
      std::min(size.width, whole_part(std::round(real(size.height) * widest)));
  const std::size_t height =
      std::min(size.height, whole_part(std::round(real(size.width) * widest)));
  return {(size.width - width) / 2, (size.height - height) / 2, width, height};
}

Crop random_crop(Size size, Random& random, const CropOptions& options) noexcept {
  const Rect part = draw_crop(size, random, options);
  // The default probability has its own kind of draw, which stored resume states rely on.
  const double flip = options.flip.value_or(usual_flip);
  const bool is_mirrored = flip == usual_flip ? random.below(2) == 1 : random.uniform() < flip;
  return {part, {0, real(part.width)}, {0, real(part.height)}, is_mirrored};
}

// Shrinking in the decoder is a cruder filter, so some of the shrinking is left to the resizer.
double most_shrink_for_centre(Size whole, ImageSize size, const CropOptions& options) noexcept {
  const double spare = std::min(real(whole.height) / (1.6 * real(size.height)),
                                real(whole.width) / (1.6 * real(size.width)));
  if (!options.resize) return spare;
  return std::min(spare, real(std::min(whole.width, whole.height)) / (1.4 * real(*options.resize)));
}

double most_shrink_for_random(Size whole, ImageSize size, const CropOptions& options) noexcept {
  const double least = options.crop_scale.value_or(usual_scale).first;
  const double area = real(whole.width) * real(whole.height);
  const double short_side = real(std::min(whole.width, whole.height));
  return std::min(std::sqrt(least * area / widest), short_side) /
         real(std::max(size.height, size.width));
}

}  // namespace penstock::ops
