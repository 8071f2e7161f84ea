#include <mutex>
#include <vector>

#include "ops/cuda_batch.hpp"
#include "ops/cuda_queue_op.hpp"
#include "python/run.hpp"

namespace penstock::python {
namespace {

using Pool = ops::CudaQueueOp::Pool;

// What a loader keeps on one GPU from loop to loop. Its end does not wait for the GPU.
class Gpu {
 public:
  explicit Gpu(int index)
      : recycler_(std::make_shared<ops::CudaRecycler>(CudaBackend(index), run_in_background)) {}
  Gpu(const Gpu&) = delete;
  Gpu& operator=(const Gpu&) = delete;
  ~Gpu() {
    recycler_->retire(
        [pools = std::move(pools_), labels = std::move(labels_)](cudaStream_t) mutable {
          pools.clear();
          labels.reset();
        });
    recycler_->close();
  }

  const std::shared_ptr<ops::CudaRecycler>& recycler() const noexcept { return recycler_; }

  /// Loops that run at once each have a pool.
  std::shared_ptr<Pool> take_pool() {
    const std::lock_guard lock(mutex_);
    if (pools_.empty()) return std::make_shared<Pool>(recycler_->backend());
    std::shared_ptr<Pool> pool = std::move(pools_.back());
    pools_.pop_back();
    return pool;
  }

  void give_back(std::shared_ptr<Pool> pool) {
    const std::lock_guard lock(mutex_);
    pools_.push_back(std::move(pool));
  }

  /// In a slot of its own, since CUDA's stream-ordered pool reserves far more than labels need.
  ops::Value copy_of(const ops::Tensor& labels) {
    const std::lock_guard lock(mutex_);
    const auto scope = recycler_->backend().scope();
    cudaStream_t stream = recycler_->stream();
    const std::span<const std::byte> bytes = labels.bytes();
    auto slot = labels_->reserve_on(stream, {bytes.size()}).value();
    ops::check_cuda(cudaMemcpyAsync(slot.device(0).data(), bytes.data(), bytes.size(),
                                    cudaMemcpyDeviceToDevice, stream),
                    "cudaMemcpyAsync");
    (void)slot.commit({});  // a stop is thrown by the pop
    const auto owner = share_until_fork<ops::CudaBatch>(labels_->pop(stream).value(), recycler_);
    return {
        std::make_shared<const ops::Tensor>(labels.spec(), owner->batch().device(0).data(), owner),
        owner};
  }

 private:
  using Labels = ops::Channel<CudaBackend>;

  const std::shared_ptr<ops::CudaRecycler> recycler_;
  std::mutex mutex_;
  std::unique_ptr<Labels> labels_ = std::make_unique<Labels>(1, recycler_->backend());
  std::vector<std::shared_ptr<Pool>> pools_;  // that no loop is using
};

class GpuRun final : public Run {
 public:
  GpuRun(const ops::BatchOp& batches, const ops::RunOptions& options, std::shared_ptr<Gpu> gpu)
      : gpu_(std::move(gpu)),
        pool_(gpu_->take_pool()),
        feed_(std::in_place, batches, options, pool_) {}
  ~GpuRun() override {
    feed_.reset();
    gpu_->give_back(std::move(pool_));
  }

  // The user's streams are not known until each asks for the batch.
  Status pop(Batch& batch, const Wait& wait) override {
    const std::shared_ptr<ops::CudaRecycler>& recycler = gpu_->recycler();
    recycler->collect();
    auto popped = feed_->op.pop(recycler->stream(), wait);
    if (!popped) return popped.status();
    const auto owner = share_until_fork<ops::CudaBatch>(*std::move(popped), recycler);
    view(owner->batch(), owner, owner, batch);
    batch.columns[1] = gpu_->copy_of(batch.columns[1].tensor());
    return Status::ok;
  }

 private:
  const std::shared_ptr<Gpu> gpu_;
  std::shared_ptr<Pool> pool_;
  std::optional<Feed<ops::CudaQueueOp>> feed_;
};

}  // namespace

StartRun runs_on_gpu(int index) {
  return [gpu = std::make_shared<Gpu>(index)](const ops::BatchOp& batches,
                                              const ops::RunOptions& options) {
    return std::make_unique<GpuRun>(batches, options, gpu);
  };
}

int own_gpu() { return ops::own_gpu(); }

}  // namespace penstock::python
