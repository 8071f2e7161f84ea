#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <algorithm>

#include "normalize_kernel.hpp"

namespace penstock::ops {
namespace {

// The grid's x covers an image's pixels, and its y the images.
// Each Float is made from a float by rounding to the nearest.
template <class Float>
__global__ void normalize(const std::uint8_t* __restrict__ in, void* memory, ImageBatchSize size,
                          const __grid_constant__ KernelNormalization normalization) {
  Float* __restrict__ const out = static_cast<Float*>(memory);
  const std::size_t pixel = std::size_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (pixel >= size.pixels) return;
  for (std::size_t image = blockIdx.y; image < size.images; image += gridDim.y) {
    const std::size_t start = image * size.pixels * size.channels;
    for (std::size_t channel = 0; channel < size.channels; ++channel) {
      const std::size_t own = channel < 3 ? channel : 3;
      const float unit = __fdiv_rn(in[start + pixel * size.channels + channel], 255.0F);
      out[start + channel * size.pixels + pixel] =
          Float(__fdiv_rn(__fsub_rn(unit, normalization.mean[own]), normalization.deviation[own]));
    }
  }
}

cudaError_t launch(const std::uint8_t* in, void* out, ImageBatchSize size,
                   const KernelNormalization& normalization, cudaStream_t stream) {
  using Type = KernelNormalization::Type;
  constexpr std::size_t threads = 256;
  constexpr std::size_t tallest_grid = 65535;
  cudaLaunchConfig_t config{};
  config.gridDim = dim3(static_cast<unsigned>((size.pixels + threads - 1) / threads),
                        static_cast<unsigned>(std::min(size.images, tallest_grid)));
  config.blockDim = dim3(threads);
  config.stream = stream;
  const auto kernel = normalization.type == Type::float32   ? normalize<float>
                      : normalization.type == Type::float16 ? normalize<__half>
                                                            : normalize<__nv_bfloat16>;
  return cudaLaunchKernelEx(&config, kernel, in, out, size, normalization);
}

}  // namespace

NormalizeKernel* const normalize_kernel = launch;

}  // namespace penstock::ops
