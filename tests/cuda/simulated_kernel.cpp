// What takes normalize_kernel.cu's place on the simulated runtime.
#include "controls.hpp"
#include "ops/normalize.hpp"
#include "ops/normalize_kernel.hpp"

namespace penstock::ops {
namespace {

cudaError_t launch(const std::uint8_t* in, float* out, ImageBatchSize size, cudaStream_t stream) {
  const TensorSpec image{
      DataType::uint8,
      {1, static_cast<std::int64_t>(size.pixels), static_cast<std::int64_t>(size.channels)}};
  const auto from = std::as_bytes(std::span(in, size.images * image.bytes()));
  return sim::launch(stream, std::as_writable_bytes(std::span(out, from.size())), from, [=] {
    for (std::size_t at = 0; at < from.size(); at += image.bytes())
      normalize(Tensor(image, &from[at]), &out[at]);
  });
}

}  // namespace

NormalizeKernel* const normalize_kernel = launch;

}  // namespace penstock::ops
