// normalize() for a whole batch on a GPU, with the same bits. nvcc reads this header too.
#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>
#include <cstdint>

namespace penstock::ops {

struct ImageBatchSize {
  std::size_t images;
  std::size_t pixels;  ///< in each image
  std::size_t channels;
};

/// Puts the kernel on a stream of the current device. No size is 0.
using NormalizeKernel = cudaError_t(const std::uint8_t* in, float* out, ImageBatchSize size,
                                    cudaStream_t stream);

/// Null in a build without nvcc.
extern NormalizeKernel* const normalize_kernel;

}  // namespace penstock::ops
