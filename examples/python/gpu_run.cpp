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
    recycler_->retire([pools = std::move(pools_)](cudaStream_t) mutable { pools.clear(); });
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

 private:
  const std::shared_ptr<ops::CudaRecycler> recycler_;
  std::mutex mutex_;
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
