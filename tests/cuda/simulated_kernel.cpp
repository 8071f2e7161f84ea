// What takes normalize_kernel.cu's place on the simulated runtime.
#include "controls.hpp"
#include "ops/image/normalize.hpp"
#include "ops/interop/normalize_kernel.hpp"

namespace penstock::ops {
namespace {

cudaError_t launch(const std::uint8_t* in, void* out, ImageBatchSize size,
                   const KernelNormalization& given, cudaStream_t stream) {
  using Type = KernelNormalization::Type;
  const std::size_t values = size.channels <= Normalization::most_channels ? size.channels : 1;
  const DataType type = given.type == Type::float32   ? DataType::float32
                        : given.type == Type::float16 ? DataType::float16
                                                      : DataType::bfloat16;
  const Normalizer normalize(
      {{given.mean, given.mean + values}, {given.deviation, given.deviation + values}, type});
  const TensorSpec image{
      DataType::uint8,
      {1, static_cast<std::int64_t>(size.pixels), static_cast<std::int64_t>(size.channels)}};
  const auto from = std::as_bytes(std::span(in, size.images * image.bytes()));
  const std::span to(static_cast<std::byte*>(out), from.size() * size_of(type));
  return sim::launch(stream, to, from, [=] {
    for (std::size_t at = 0; at < from.size(); at += image.bytes())
      normalize(Tensor(image, &from[at]), &to[at * size_of(type)]);
  });
}

}  // namespace

NormalizeKernel* const normalize_kernel = launch;

}  // namespace penstock::ops
