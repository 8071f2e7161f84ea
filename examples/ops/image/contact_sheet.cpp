#include "ops/image/contact_sheet.hpp"

#include <png.h>

#include <algorithm>
#include <cmath>
#include <vector>

#include "ops/core/data_error.hpp"

namespace penstock::ops {

void write_contact_sheet(const std::filesystem::path& path, const Tensor& batch) {
  if (batch.type() != DataType::uint8 || batch.shape().rank() != 4)
    throw std::invalid_argument("cannot show a batch of " + to_string(batch.spec()));
  const auto axis = [&](std::size_t index) {
    return static_cast<std::size_t>(batch.shape()[index]);
  };
  const std::size_t count = std::min<std::size_t>(axis(0), 256);
  const std::size_t height = axis(1);
  const std::size_t width = axis(2);
  const std::size_t channels = axis(3);
  const auto sample = [&](std::size_t image, std::size_t pixel, std::size_t channel) {
    return batch.values<std::uint8_t>()[(image * height * width + pixel) * channels + channel];
  };

  constexpr std::size_t gap = 2;
  const auto across = static_cast<std::size_t>(std::ceil(std::sqrt(count)));
  png_image sheet{};
  sheet.version = PNG_IMAGE_VERSION;
  sheet.format = PNG_FORMAT_RGB;
  sheet.width = static_cast<png_uint_32>(across * (width + gap) - gap);
  sheet.height = static_cast<png_uint_32>((count + across - 1) / across * (height + gap) - gap);
  std::vector<std::uint8_t> out(std::size_t{3} * sheet.width * sheet.height, 255);
  for (std::size_t image = 0; image < count; ++image) {
    for (std::size_t pixel = 0; pixel < height * width; ++pixel) {
      const std::size_t x = image % across * (width + gap) + pixel % width;
      const std::size_t y = image / across * (height + gap) + pixel / width;
      for (std::size_t c = 0; c < 3; ++c)
        out[(y * sheet.width + x) * 3 + c] = sample(image, pixel, channels < 3 ? 0 : c);
    }
  }
  if (png_image_write_to_file(&sheet, path.c_str(), 0, out.data(), 0, nullptr) == 0)
    throw DataError(path, sheet.message);
}

}  // namespace penstock::ops
