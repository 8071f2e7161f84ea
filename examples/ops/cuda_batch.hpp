// CudaBatch: a batch on a GPU, as DeviceMemory. It needs penstock-cuda.
#pragma once

#include <atomic>
#include <mutex>
#include <penstock/cuda_backend.hpp>

#include "ops/channel.hpp"
#include "ops/device_memory.hpp"

namespace penstock::ops {

inline void check_cuda(cudaError_t code, const char* call) {
  if (code != cudaSuccess) throw CudaError(code, call);
}

class CudaBatch final : public DeviceMemory {
 public:
  using Batch = Channel<CudaBackend>::Batch;

  /// The batch was popped on the backend's copy_stream().
  CudaBatch(Batch batch, CudaBackend backend)
      : backend_(std::move(backend)), batch_(std::move(batch)) {}
  CudaBatch(const CudaBatch&) = delete;
  CudaBatch& operator=(const CudaBatch&) = delete;

  ~CudaBatch() override {
    if (!used_anywhere_) return;
    try {
      const auto scope = backend_.scope();
      (void)cudaDeviceSynchronize();
    } catch (const CudaError&) {  // NOLINT(bugprone-empty-catch): the queue's next call fails too
    }
  }

  const Batch& batch() const noexcept { return batch_; }
  int index() const noexcept override { return backend_.device(); }

  void use_on(std::uintptr_t stream) override {
    const std::lock_guard lock(mutex_);
    batch_.also_used_on(
        reinterpret_cast<cudaStream_t>(stream));  // NOLINT(performance-no-int-to-ptr)
  }

  void use_anywhere() noexcept override { used_anywhere_ = true; }

  Status wait(const Wait& wait) override {
    try {
      const std::lock_guard lock(mutex_);
      const Status status = batch_.wait(wait);
      if (status != Status::cancelled || wait.token().stop_requested()) return status;
    } catch (...) {  // NOLINT(bugprone-empty-catch): a fault of the GPU's shows again below
    }
    // The queue has stopped, but a batch that it gave out still arrives.
    const auto scope = backend_.scope();
    check_cuda(cudaStreamSynchronize(backend_.copy_stream()), "cudaStreamSynchronize");
    return Status::ok;
  }

  void read(std::span<const std::byte> part, std::byte* out) override {
    const auto scope = backend_.scope();
    // The legacy stream follows the copy, and what the default streams have done to the batch.
    use_on(reinterpret_cast<std::uintptr_t>(cudaStreamLegacy));
    check_cuda(
        cudaMemcpyAsync(out, part.data(), part.size(), cudaMemcpyDeviceToHost, cudaStreamLegacy),
        "cudaMemcpyAsync");
    check_cuda(cudaStreamSynchronize(cudaStreamLegacy), "cudaStreamSynchronize");
  }

 private:
  const CudaBackend backend_;
  Batch batch_;
  std::mutex mutex_;
  std::atomic<bool> used_anywhere_{false};
};

}  // namespace penstock::ops
