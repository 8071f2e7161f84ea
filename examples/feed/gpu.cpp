// --device cuda.
#include <penstock/cuda_backend.hpp>
#include <vector>

#include "feed/consumer.hpp"
#include "ops/cuda_queue_op.hpp"

namespace penstock::feed {
namespace {

using ops::check_cuda;

struct Gpu {
  using Op = ops::CudaQueueOp;

  explicit Gpu(int index) : backend(index) { check_cuda(cudaSetDevice(index), "cudaSetDevice"); }

  static cudaStream_t stream() { return cudaStreamPerThread; }
  static void finish() { check_cuda(cudaStreamSynchronize(stream()), "cudaStreamSynchronize"); }

  // The digest is of what arrived, so it is read back.
  std::span<const std::byte> read(std::span<const std::byte> column) {
    if (copy.size() < column.size()) copy.resize(column.size());
    check_cuda(cudaMemcpyAsync(copy.data(), column.data(), column.size(), cudaMemcpyDeviceToHost,
                               stream()),
               "cudaMemcpyAsync");
    finish();
    return std::span(copy).first(column.size());
  }

  CudaBackend backend;
  std::vector<std::byte> copy;
};

}  // namespace

void feed_gpu(const Options& options) {
  Gpu gpu(options.device.index.value_or(ops::own_gpu()));
  Consumer(options).run(gpu);
}

}  // namespace penstock::feed
