#include "ops/image/codec.hpp"

#include <algorithm>

#include "ops/core/data_error.hpp"
#include "ops/core/text.hpp"

namespace penstock::ops {

void require_within_limit(Size size) {
  constexpr std::size_t longest_side = std::size_t{1} << 20U;
  if (size.width == 0 || size.height == 0) throw BadRow("the image has no pixels");
  if (std::uint64_t{size.width} * size.height <= most_pixels &&
      std::max(size.width, size.height) <= longest_side)
    return;
  throw BadRow(formatted("its {} x {} pixels are more than the limit of {}, or {} a side",
                         size.width, size.height, most_pixels, longest_side));
}

WholeImage::WholeImage(Size whole, std::size_t channels, DataType sample) {
  require_within_limit(whole);
  size = whole;
  type = sample;
  pixels_ = new_image(whole, channels * size_of(sample));
  data_ = pixels_.mutable_values<std::uint8_t>().data();
  stride_ = Pixels::of(pixels_).stride;
}

}  // namespace penstock::ops
