// A Normalizer for a whole batch on a GPU, with the same bits. nvcc reads this header too.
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

struct KernelNormalization {
  enum class Type { float32, float16, bfloat16 };

  /// The last mean and deviation also serve any further channels.
  float mean[4];
  float deviation[4];
  Type type;
};

/// Launches the kernel on a stream of the current device. No field of `size` may be 0.
using NormalizeKernel = cudaError_t(const std::uint8_t* in, void* out, ImageBatchSize size,
                                    const KernelNormalization& normalization, cudaStream_t stream);

/// Null in a build without nvcc.
extern NormalizeKernel* const normalize_kernel;

}  // namespace penstock::ops
