// CudaBatch: a batch on a GPU, as DeviceMemory. It needs penstock-cuda.
#pragma once

#include <algorithm>
#include <memory>

#include "ops/core/device_memory.hpp"
#include "ops/interop/cuda_recycler.hpp"
#include "ops/pipeline/channel.hpp"

namespace penstock::ops {

/// What a batch and a copy of a part of one have in common.
class CudaMemory : public DeviceMemory {
 public:
  CudaMemory(const CudaMemory&) = delete;
  CudaMemory& operator=(const CudaMemory&) = delete;

  int index() const noexcept override { return backend().device(); }

  void use_on(Stream stream) override {
    backend().check(handle_of(stream));
    const auto scope = backend().scope();
    check_cuda(cudaStreamWaitEvent(handle_of(stream), written_.get(), 0), "cudaStreamWaitEvent");
  }

  Status wait(const Wait& limit) override { return backend().wait(written_.get(), limit); }

  void read(std::span<const std::byte> part, std::byte* out) override {
    const auto scope = backend().scope();
    // The legacy stream waits for the copy, and for the default streams' work on the batch.
    use_on(reinterpret_cast<Stream>(cudaStreamLegacy));
    check_cuda(
        cudaMemcpyAsync(out, part.data(), part.size(), cudaMemcpyDeviceToHost, cudaStreamLegacy),
        "cudaMemcpyAsync");
    check_cuda(cudaStreamSynchronize(cudaStreamLegacy), "cudaStreamSynchronize");
  }

  std::optional<Copy> copy(std::span<const std::byte> part, std::optional<Stream> stream) override;

 protected:
  explicit CudaMemory(std::shared_ptr<CudaRecycler> recycler) : recycler_(std::move(recycler)) {}

  const CudaBackend& backend() const noexcept { return recycler_->backend(); }
  cudaStream_t own_stream() const noexcept { return recycler_->stream(); }

  /// Records that the memory is fully written after the work so far on this stream.
  void written_by(cudaStream_t stream) {
    const auto scope = backend().scope();
    written_ = make_cuda_event();
    check_cuda(cudaEventRecord(written_.get(), stream), "cudaEventRecord");
  }

  /// For the destructor. The event is destroyed with the memory, on the backend's device.
  template <class Release>
  void retire(Release release) noexcept {
    recycler_->retire(
        [release = std::move(release), event = std::move(written_)](cudaStream_t after) mutable {
          event.reset();
          release(after);
        });
  }

 private:
  static cudaStream_t handle_of(Stream stream) noexcept {
    return reinterpret_cast<cudaStream_t>(stream);  // NOLINT(performance-no-int-to-ptr)
  }

  std::shared_ptr<CudaRecycler> recycler_;
  CudaEvent written_;
};

class CudaBatch final : public CudaMemory {
 public:
  using Batch = Channel<CudaBackend>::Batch;

  /// The batch must have been popped on a stream that outlasts it, preferably the recycler's.
  CudaBatch(Batch batch, std::shared_ptr<CudaRecycler> recycler)
      : CudaMemory(std::move(recycler)), batch_(std::move(batch)) {
    batch_.also_used_on(own_stream());
    written_by(own_stream());
  }

  /// With a private recycler. Destroying the batch then marks the GPU's work, and may wait for it.
  CudaBatch(Batch batch, const CudaBackend& its_backend)
      : CudaBatch(std::move(batch), std::make_shared<CudaRecycler>(its_backend)) {}

  ~CudaBatch() override {
    retire([batch = std::move(batch_)](cudaStream_t after) mutable {
      Batch(std::move(batch)).also_used_on(after);
    });
  }

  const Batch& batch() const noexcept { return batch_; }

 private:
  Batch batch_;
};

/// Owns a block from the GPU's stream-ordered pool.
class CudaCopy final : public CudaMemory {
 public:
  CudaCopy(void* block, std::shared_ptr<CudaRecycler> recycler)
      : CudaMemory(std::move(recycler)), block_(block) {}
  ~CudaCopy() override {
    retire([block = block_](cudaStream_t after) {
      check_cuda(cudaFreeAsync(block, after), "cudaFreeAsync");
    });
  }

  void fill(std::span<const std::byte> from, cudaStream_t stream) {
    check_cuda(cudaMemcpyAsync(block_, from.data(), from.size(), cudaMemcpyDeviceToDevice, stream),
               "cudaMemcpyAsync");
    written_by(stream);
  }

 private:
  void* block_;
};

inline std::optional<DeviceMemory::Copy> CudaMemory::copy(std::span<const std::byte> part,
                                                          std::optional<Stream> stream) {
  const Stream chosen = stream.value_or(reinterpret_cast<Stream>(own_stream()));
  use_on(chosen);
  const auto scope = backend().scope();
  void* block = nullptr;
  const cudaError_t code =
      cudaMallocAsync(&block, std::max<std::size_t>(part.size(), 1), handle_of(chosen));
  if (code == cudaErrorNotSupported) return std::nullopt;
  check_cuda(code, "cudaMallocAsync");
  const auto memory = std::make_shared<CudaCopy>(block, recycler_);
  memory->fill(part, handle_of(chosen));
  return Copy{memory, static_cast<const std::byte*>(block)};
}

}  // namespace penstock::ops
