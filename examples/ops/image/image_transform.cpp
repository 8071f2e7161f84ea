#include "ops/image/image_transform.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <vector>

#include "ops/core/data_error.hpp"
#include "ops/core/text.hpp"
#include "ops/image/encoded_image.hpp"

namespace penstock::ops {
namespace {

bool is_file(const Tensor& column) {
  return column.type() == DataType::uint8 && column.shape().rank() == 1;
}

// Each byte of a pixel counts as a channel.
Pixels pixels_of_mask(const Tensor& mask) {
  const Shape& shape = mask.shape();
  if (shape.rank() < 2 || shape.elements() == 0)
    throw std::invalid_argument("a mask has a height and a width, unlike " +
                                to_string(mask.spec()));
  const auto height = static_cast<std::size_t>(shape[0]);
  const auto width = static_cast<std::size_t>(shape[1]);
  const std::size_t stride = mask.bytes().size() / height;
  return {reinterpret_cast<const std::uint8_t*>(mask.bytes().data()), width, height, stride / width,
          stride};
}

// For each of `count` output pixels in a window on an axis of `length`, the nearest mask pixel.
std::vector<std::size_t> nearest_pixels(std::size_t first, Window window, std::size_t length,
                                        std::size_t count, std::size_t mask_length) {
  const double ratio = static_cast<double>(mask_length) / static_cast<double>(length);
  const double step = window.length / static_cast<double>(count);
  std::vector<std::size_t> nearest(count);
  for (std::size_t i = 0; i < count; ++i) {
    const double centre =
        static_cast<double>(first) + window.start + (static_cast<double>(i) + 0.5) * step;
    nearest[i] = std::min(static_cast<std::size_t>(centre * ratio), mask_length - 1);
  }
  return nearest;
}

// Whether two sizes have the same aspect ratio, allowing for rounding to whole pixels.
bool have_one_shape(Size one, Size other) {
  const auto [less, more] = std::minmax({one.width * other.height, one.height * other.width});
  return more - less <= std::max(one.width, one.height) + std::max(other.width, other.height);
}

}  // namespace

ImageTransform::ImageTransform(ImageSize size, bool augment, const CropOptions& options)
    : size_(size),
      augment_(augment),
      options_(options),
      resizer_(std::make_shared<Resizer>(Size{size.width, size.height}, options.interpolation)) {
  options.check(size, augment);
}

void ImageTransform::operator()(TensorRow& row, Random& random) const {
  std::optional<Taken> latest;
  for (std::size_t column = 0; column < row.size(); ++column) {
    const Role role = row.role_of(column);
    if (role == Role::mask && latest) transform_mask(row[column], latest, random);
    if (role != Role::image) continue;
    const bool is_first = !latest;
    latest = transform_image(row[column], random);
    for (std::size_t before = 0; is_first && before < column; ++before) {
      if (row.role_of(before) == Role::mask) transform_mask(row[before], latest, random);
    }
  }
  for (std::size_t column = 0; !latest && column < row.size(); ++column) {
    if (row.role_of(column) == Role::mask) transform_mask(row[column], latest, random);
  }
}

void ImageTransform::prepare(TensorRow& row) const {
  TensorRow prepared;
  prepared.schema = row.schema;
  for (const Tensor& column : row) prepared.emplace_back(column.spec(), column.bytes().data());
  try {
    Random unused(0);
    if (!augment_) (*this)(prepared, unused);
    for (std::size_t i = 0; augment_ && i < row.size(); ++i) {
      if (row.role_of(i) == Role::value || !is_file(row[i])) continue;
      if (row.role_of(i) == Role::mask) {
        prepared[i] = decode_mask(row[i].bytes());
        continue;
      }
      EncodedImage image(row[i].bytes());
      prepared[i] = image.decode_whole(
          image.shrink_up_to(most_shrink_for_random(image.size(), size_, options_)));
    }
  } catch (const BadRow&) {
    return;
  }
  for (std::size_t i = 0; i < row.size(); ++i) {
    if (prepared[i].bytes().data() != row[i].bytes().data()) row[i] = std::move(prepared[i]);
  }
}

void ImageTransform::finish(TensorRow& row, Random& random) const {
  bool is_left = augment_;
  for (std::size_t i = 0; i < row.size(); ++i)
    is_left = is_left || (is_file(row[i]) && row.role_of(i) != Role::value);
  if (is_left) (*this)(row, random);
}

ImageTransform::Taken ImageTransform::transform_image(Tensor& column, Random& random) const {
  const auto resized = [&](const Pixels& part, const Crop& crop) {
    return (*resizer_)(part, crop.x, crop.y, crop.is_mirrored);
  };
  if (!is_file(column)) {
    require_channels_last(column.spec());
    const Pixels all = Pixels::of(column);
    const Size whole{all.width, all.height};
    const Crop crop =
        augment_ ? random_crop(whole, random, options_) : centre_crop(whole, size_, options_);
    column = resized(all.part(crop.part), crop);
    return {crop, whole};
  }
  EncodedImage image(column.bytes());
  const auto most_shrink = augment_ ? most_shrink_for_random : most_shrink_for_centre;
  const std::size_t shrink = image.shrink_up_to(most_shrink(image.size(), size_, options_));
  const Crop crop = augment_
                        ? random_crop(image.size(shrink), random, options_)
                        : centre_crop(image.size(), size_, options_, shrink, image.orientation());
  column = resized(image.decode(crop.part, shrink), crop);
  return {crop, image.size(shrink)};
}

void ImageTransform::transform_mask(Tensor& column, const std::optional<Taken>& image,
                                    Random& random) const {
  if (is_file(column)) column = decode_mask(column.bytes());
  const Pixels mask = pixels_of_mask(column);
  const Size own{mask.width, mask.height};
  if (image && !have_one_shape(own, image->whole)) {
    throw BadRow(formatted(
        "its mask of {} x {} has another shape than its image, once Exif has turned that upright",
        own.width, own.height));
  }
  const auto [crop, whole] = !augment_ ? Taken{centre_crop(own, size_, options_), own}
                             : image   ? *image
                                       : Taken{random_crop(own, random, options_), own};
  auto columns = nearest_pixels(crop.part.x, crop.x, whole.width, size_.width, own.width);
  const auto lines = nearest_pixels(crop.part.y, crop.y, whole.height, size_.height, own.height);
  if (crop.is_mirrored) std::ranges::reverse(columns);

  std::vector<std::int64_t> sizes{std::ssize(lines), std::ssize(columns)};
  sizes.append_range(column.shape().sizes().subspan(2));
  Tensor result(column.type(), Shape(sizes));
  with_constant_channels(mask.channels, [&](auto bytes) {
    std::byte* out = result.mutable_bytes().data();
    for (const std::size_t y : lines) {
      const std::uint8_t* const line = mask.row(y);
      for (const std::size_t x : columns) {
        std::memcpy(out, line + x * bytes, bytes);
        out += bytes;
      }
    }
  });
  column = std::move(result);
}

}  // namespace penstock::ops
