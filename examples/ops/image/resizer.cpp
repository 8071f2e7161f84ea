#include "ops/image/resizer.hpp"

#include <zimg.h>

#include <algorithm>
#include <array>
#include <new>
#include <stdexcept>
#include <string>

#include "ops/core/text.hpp"
#include "ops/core/vectorized.hpp"

namespace penstock::ops {
namespace {

// Between the passes a sample has 16 bits, and each line holds one channel after another.
using Sample = std::uint16_t;

constexpr std::size_t alignment = 64;
constexpr std::size_t strip = 32;  // image lines in one horizontal pass, which stay in the cache
constexpr std::size_t most_filters = 1536;
constexpr std::size_t longest_kept = 768;

constexpr std::size_t aligned(std::size_t count) {
  return (count + alignment - 1) / alignment * alignment;
}

// Aligned memory that a thread reuses from image to image, since freeing returns it to the system.
class Scratch {
 public:
  Sample* at_least(std::size_t count) {
    if (count > size_) {
      size_ = 0;
      memory_.reset();
      memory_.reset(static_cast<Sample*>(
          ::operator new(count * sizeof(Sample), std::align_val_t{alignment})));
      size_ = count;
    }
    return memory_.get();
  }

 private:
  struct Free {
    void operator()(Sample* memory) const noexcept {
      ::operator delete(memory, std::align_val_t{alignment});
    }
  };

  std::unique_ptr<Sample, Free> memory_;
  std::size_t size_ = 0;
};

void check_zimg(bool worked) {
  if (worked) return;
  std::array<char, 256> message{};
  if (zimg_get_last_error(message.data(), message.size()) == ZIMG_ERROR_OUT_OF_MEMORY)
    throw std::bad_alloc();
  throw std::runtime_error(std::string("zimg: ") + message.data());
}

void run(const zimg_filter_graph& filter, const Sample* in, std::size_t in_stride, Sample* out,
         std::size_t out_stride, void* scratch) {
  zimg_image_buffer_const from{ZIMG_API_VERSION, {}};
  zimg_image_buffer to{ZIMG_API_VERSION, {}};
  from.plane[0] = {in, static_cast<std::ptrdiff_t>(in_stride * sizeof *in), ZIMG_BUFFER_MAX};
  to.plane[0] = {out, static_cast<std::ptrdiff_t>(out_stride * sizeof *out), ZIMG_BUFFER_MAX};
  check_zimg(zimg_filter_graph_process(&filter, &from, &to, scratch, nullptr, nullptr, nullptr,
                                       nullptr) == ZIMG_ERROR_SUCCESS);
}

std::size_t scratch_for(const zimg_filter_graph& filter) {
  std::size_t bytes = 0;
  check_zimg(zimg_filter_graph_get_tmp_size(&filter, &bytes) == ZIMG_ERROR_SUCCESS);
  return bytes;
}

// `channels` is a constant in the common case, so that these loops become vector shuffles.
template <class Count>
[[gnu::always_inline]] inline void split(const std::uint8_t* __restrict in, std::size_t width,
                                         Count channels, Sample* __restrict out,
                                         std::size_t stride) {
  for (std::size_t x = 0; x < width; ++x) {
    for (std::size_t c = 0; c < channels; ++c)
      out[c * stride + x] = static_cast<Sample>(in[x * channels + c] << 8U);
  }
}

template <class Count>
[[gnu::always_inline]] inline void join(const Sample* __restrict in, std::size_t stride,
                                        std::size_t width, Count channels,
                                        std::uint8_t* __restrict out) {
  for (std::size_t x = 0; x < width; ++x) {
    for (std::size_t c = 0; c < channels; ++c) {
      const Sample level = std::min<Sample>(in[c * stride + x], 0xFF00);  // bicubic overshoots
      out[x * channels + c] = static_cast<std::uint8_t>(static_cast<Sample>(level + 128) >> 8U);
    }
  }
}

}  // namespace

Resizer::Resizer(Size size, Interpolation interpolation)
    : size_(size), interpolation_(interpolation) {
  constexpr std::size_t longest = 16'384;
  if (std::min(size.width, size.height) == 0 || std::max(size.width, size.height) > longest)
    throw std::invalid_argument(formatted("an image's size must be from 1 to {}", longest));
}

Resizer::Filter Resizer::filter_for(const Pass& pass) const {
  {
    const std::lock_guard lock(mutex_);
    if (const auto kept = filters_.find(pass); kept != filters_.end()) return kept->second;
  }

  zimg_image_format from;
  zimg_image_format_default(&from, ZIMG_API_VERSION);
  from.pixel_type = ZIMG_PIXEL_WORD;
  from.width = from.height = static_cast<unsigned>(pass.breadth);
  zimg_image_format to = from;
  (pass.horizontal ? from.width : from.height) = static_cast<unsigned>(pass.length);
  (pass.horizontal ? to.width : to.height) =
      static_cast<unsigned>(pass.horizontal ? size_.width : size_.height);
  (pass.horizontal ? from.active_region.left : from.active_region.top) = pass.start;
  (pass.horizontal ? from.active_region.width : from.active_region.height) = pass.window;
  zimg_graph_builder_params params;
  zimg_graph_builder_params_default(&params, ZIMG_API_VERSION);
  params.resample_filter = ZIMG_RESIZE_BILINEAR;
  if (interpolation_ == Interpolation::bicubic) {
    params.resample_filter = ZIMG_RESIZE_BICUBIC;
    params.filter_param_a = 0;  // Catmull-Rom, as in Pillow
    params.filter_param_b = 0.5;
  }
  params.cpu_type = ZIMG_CPU_AUTO_64B;
  Filter filter(zimg_filter_graph_build(&from, &to, &params), zimg_filter_graph_free);
  check_zimg(filter != nullptr);

  const std::lock_guard lock(mutex_);
  if (filters_.size() == most_filters) filters_.clear();
  if (pass.length <= longest_kept) filters_[pass] = filter;
  return filter;
}

Tensor Resizer::operator()(const Pixels& pixels, Window x, Window y, bool mirrored) const {
  const std::size_t channels = pixels.channels;
  const std::size_t wide = aligned(pixels.width);
  const std::size_t narrow = aligned(size_.width * 2) / 2;
  const std::size_t line = channels * narrow;
  const Filter across =
      filter_for({/*horizontal=*/true, pixels.width, channels * strip, x.start, x.length});
  const Filter down = filter_for({/*horizontal=*/false, pixels.height, line, y.start, y.length});
  thread_local std::array<Scratch, 4> kept;
  Sample* const scratch = kept[0].at_least(std::max(scratch_for(*across), scratch_for(*down)));
  Sample* const planes = kept[1].at_least(strip * channels * wide);
  Sample* const between = kept[2].at_least((pixels.height + strip) * line);
  Sample* const result = kept[3].at_least(size_.height * line);

  for (std::size_t top = 0; top < pixels.height; top += strip) {
    vectorized([&]() __attribute__((always_inline)) {
      for (std::size_t i = 0; i < std::min(strip, pixels.height - top); ++i) {
        with_constant_channels(channels, [&](auto count) __attribute__((always_inline)) {
          split(pixels.row(top + i), pixels.width, count, &planes[i * channels * wide], wide);
        });
      }
    });
    run(*across, planes, wide, &between[top * line], narrow, scratch);
  }
  run(*down, between, line, result, line, scratch);

  Tensor image = new_image(size_, channels);
  std::uint8_t* const out = image.mutable_values<std::uint8_t>().data();
  vectorized([&, size = size_]() __attribute__((always_inline)) {
    for (std::size_t i = 0; i < size.height; ++i) {
      Sample* const in = &result[i * line];
      for (std::size_t c = 0; mirrored && c < channels; ++c)
        std::reverse(in + c * narrow, in + c * narrow + size.width);
      with_constant_channels(channels, [&](auto count) __attribute__((always_inline)) {
        join(in, narrow, size.width, count, out + i * size.width * channels);
      });
    }
  });
  return image;
}

}  // namespace penstock::ops
