#include <algorithm>

#include "normalize_kernel.hpp"

namespace penstock::ops {
namespace {

// The grid's x covers an image's pixels, and its y the images.
__global__ void normalize(const std::uint8_t* __restrict__ in, float* __restrict__ out,
                          ImageBatchSize size) {
  const std::size_t pixel = std::size_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (pixel >= size.pixels) return;
  for (std::size_t image = blockIdx.y; image < size.images; image += gridDim.y) {
    const std::size_t start = image * size.pixels * size.channels;
    for (std::size_t channel = 0; channel < size.channels; ++channel) {
      const float value = in[start + pixel * size.channels + channel];
      out[start + channel * size.pixels + pixel] = __fdiv_rn(value, 255.0F);
    }
  }
}

cudaError_t launch(const std::uint8_t* in, float* out, ImageBatchSize size, cudaStream_t stream) {
  constexpr std::size_t threads = 256;
  constexpr std::size_t tallest_grid = 65535;
  cudaLaunchConfig_t config{};
  config.gridDim = dim3(static_cast<unsigned>((size.pixels + threads - 1) / threads),
                        static_cast<unsigned>(std::min(size.images, tallest_grid)));
  config.blockDim = dim3(threads);
  config.stream = stream;
  return cudaLaunchKernelEx(&config, normalize, in, out, size);
}

}  // namespace

NormalizeKernel* const normalize_kernel = launch;

}  // namespace penstock::ops
