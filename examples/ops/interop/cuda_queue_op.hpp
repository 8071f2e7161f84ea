// CudaQueueOp: a DataQueueOp for a GPU, which sends images as bytes and normalizes them there.
//
// Its batches are DataQueueOp's, bit for bit. A batch is normalized as it is popped, on the
// consumer's stream, so only the batches that are held take memory as floats. In a build without
// nvcc the workers normalize. One thread at a time pops. It needs penstock-ops-cuda.
#pragma once

#include <memory>
#include <optional>
#include <ranges>
#include <utility>
#include <vector>

#include "ops/image/normalize.hpp"
#include "ops/interop/cuda_device.hpp"
#include "ops/interop/normalize_kernel.hpp"
#include "ops/pipeline/data_queue_op.hpp"

namespace penstock::ops {

class CudaQueueOp final : public Op {
 public:
  using Batch = Channel<CudaBackend>::Batch;

  /// The pinned and GPU memory of one op at a time. Freeing it waits for the whole GPU, so keep it
  /// for the next op if a run may be cut short.
  class Pool {
   public:
    explicit Pool(const CudaBackend& backend) : sent_(1, backend), normalized_(1, backend) {}

   private:
    friend CudaQueueOp;

    Channel<CudaBackend> sent_;
    Channel<CudaBackend> normalized_;  // its columns exist only on the GPU
  };

  explicit CudaQueueOp(const BatchOp& batches, const RunOptions& options = {},
                       const CudaBackend& backend = {})
      : CudaQueueOp(batches, options, std::make_shared<Pool>(backend)) {}

  CudaQueueOp(const BatchOp& batches, const RunOptions& options, std::shared_ptr<Pool> pool)
      : pool_(restarted(std::move(pool))),
        normalizes_(batches.options().normalize && normalize_kernel != nullptr),
        normalizer_(batches.normalizer()),
        for_kernel_(for_kernel(batches.options().normalization)),
        sender_(normalizes_ ? batches.without_normalizing() : batches, options,
                {pool_, &pool_->sent_}, Capacity::from_prefetch) {}

  std::string_view name() const override { return "CudaQueueOp"; }

  /// As DataQueueOp::pop(). The host waits for the workers, but not for any work on the stream.
  Result<Batch> pop(cudaStream_t stream, const Wait& limit = {}) {
    if (!normalizes_) return sender_.pop(stream, limit);
    const Wait wait = limit.started();
    if (!unfinished_) {
      Result<Batch> sent = sender_.pop(stream, wait);
      if (!sent) return sent;
      unfinished_ = *std::move(sent);
    }
    unfinished_->also_used_on(stream);
    try {
      Result<Batch> batch = normalize(*unfinished_, stream, wait);
      if (batch) unfinished_.reset();
      return batch;
    } catch (...) {
      unfinished_.reset();
      sender_.channel().fail(std::current_exception());
      throw;
    }
  }

  void cancel() noexcept {
    sender_.cancel();
    pool_->normalized_.cancel();
  }

  /// Cancels, and waits for the workers to end.
  void stop() noexcept {
    cancel();
    sender_.stop();
  }

 private:
  static std::shared_ptr<Pool> restarted(std::shared_ptr<Pool> pool) {
    if (!pool) throw std::invalid_argument("a CudaQueueOp's pool is null");
    pool->sent_.restart();
    pool->normalized_.restart();
    return pool;
  }

  static KernelNormalization for_kernel(const Normalization& normalization) {
    using Type = KernelNormalization::Type;
    KernelNormalization result{};
    for (std::size_t i = 0; i < Normalization::most_channels; ++i) {
      result.mean[i] = normalization.mean_of(std::min(i, normalization.mean.size() - 1));
      result.deviation[i] =
          normalization.deviation_of(std::min(i, normalization.deviation.size() - 1));
    }
    result.type = normalization.type == DataType::float32   ? Type::float32
                  : normalization.type == DataType::float16 ? Type::float16
                                                            : Type::bfloat16;
    return result;
  }

  Result<Batch> normalize(const Batch& sent, cudaStream_t stream, const Wait& wait) {
    BatchInfo info = sent.info();
    const auto is_image = [&](std::size_t column) {
      return info.schema->role_of(column) == Role::image && !is_string(info.columns[column].type);
    };
    for (std::size_t column = 0; column < info.columns.size(); ++column) {
      if (!is_image(column)) continue;
      TensorSpec& spec = info.columns[column];
      spec = normalizer_.result_for({spec.type, Shape(spec.shape.sizes().subspan(1))});
      spec.shape = spec.shape.stacked(info.rows);
    }
    sizes_.assign_range(info.columns | std::views::transform(&TensorSpec::bytes));
    auto slot = pool_->normalized_.reserve_on(stream, sizes_, wait);
    if (!slot) return slot.status();

    const auto scope = pool_->normalized_.backend().scope();
    for (std::size_t column = 0; column < sizes_.size(); ++column) {
      if (sizes_[column] == 0) continue;
      const std::span in = sent.device<std::uint8_t>(column);
      void* const out = slot->device(column).data();
      if (is_image(column)) {
        const auto channels = static_cast<std::size_t>(info.columns[column].shape[1]);
        const ImageBatchSize size{info.rows, in.size() / info.rows / channels, channels};
        check_cuda(normalize_kernel(in.data(), out, size, for_kernel_, stream),
                   "cudaLaunchKernelEx");
      } else {
        check_cuda(cudaMemcpyAsync(out, in.data(), in.size(), cudaMemcpyDeviceToDevice, stream),
                   "cudaMemcpyAsync");
      }
    }
    if (const Status status = slot->commit(std::move(info)); status != Status::ok) return status;
    return pool_->normalized_.pop(stream);
  }

  const std::shared_ptr<Pool> pool_;
  const bool normalizes_;
  const Normalizer normalizer_;
  const KernelNormalization for_kernel_;
  DataQueueOp<CudaBackend> sender_;
  // Popped from sender_, but not yet normalized when a pop's wait ended.
  std::optional<Batch> unfinished_;
  std::vector<std::size_t> sizes_;
};

}  // namespace penstock::ops
