// A GPU as a Device.
#include <mutex>
#include <vector>

#include "ops/core/launcher.hpp"
#include "ops/core/origin.hpp"
#include "ops/interop/cuda_batch.hpp"
#include "ops/interop/cuda_queue_op.hpp"
#include "ops/interop/device.hpp"

namespace penstock::ops {
namespace {

using Pool = CudaQueueOp::Pool;

// The destructor does not wait for the GPU.
class Gpu final : public Device, public std::enable_shared_from_this<Gpu> {
 public:
  Gpu(int index, RunJob run_job)
      : recycler_(std::make_shared<CudaRecycler>(CudaBackend(index), std::move(run_job))) {}
  Gpu(const Gpu&) = delete;
  Gpu& operator=(const Gpu&) = delete;
  ~Gpu() override {
    recycler_->retire([pools = std::move(pools_), small = std::move(small_)](cudaStream_t) mutable {
      pools.clear();
      small.reset();
    });
    recycler_->close();
  }

  std::unique_ptr<Run> start(const BatchOp& batches, const RunOptions& options) override;

  const std::shared_ptr<CudaRecycler>& recycler() const noexcept { return recycler_; }

  /// Concurrent runs each get their own pool.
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

  /// Copies a column to its own slot, since CUDA's stream-ordered pool reserves far more than
  /// labels need.
  Tensor copy_of(const Tensor& column) {
    const std::lock_guard lock(mutex_);
    const auto scope = recycler_->backend().scope();
    cudaStream_t stream = recycler_->stream();
    const std::span<const std::byte> bytes = column.bytes();
    auto slot = small_->reserve_on(stream, {bytes.size()}).value();
    check_cuda(cudaMemcpyAsync(slot.device(0).data(), bytes.data(), bytes.size(),
                               cudaMemcpyDeviceToDevice, stream),
               "cudaMemcpyAsync");
    (void)slot.commit({});  // if the channel has stopped, the pop throws
    const auto owner = share_until_fork<CudaBatch>(small_->pop(stream).value(), recycler_);
    return Tensor::on_device(column.spec(), owner->batch().device(0).data(), owner);
  }

 private:
  const std::shared_ptr<CudaRecycler> recycler_;
  std::mutex mutex_;
  std::unique_ptr<Channel<CudaBackend>> small_ =
      std::make_unique<Channel<CudaBackend>>(1, recycler_->backend());
  std::vector<std::shared_ptr<Pool>> pools_;  // those that no run is using
};

class GpuRun final : public Device::Run {
 public:
  GpuRun(const BatchOp& batches, const RunOptions& options, std::shared_ptr<Gpu> gpu)
      : gpu_(std::move(gpu)),
        pool_(gpu_->take_pool()),
        op_(std::in_place, batches, options, pool_) {}
  ~GpuRun() override {
    op_.reset();
    gpu_->give_back(std::move(pool_));
  }

  // The user's streams are not known until each asks for the batch.
  Result<LoadedBatch> pop(const Wait& wait) override {
    const std::shared_ptr<CudaRecycler>& recycler = gpu_->recycler();
    recycler->collect();
    auto popped = op_->pop(recycler->stream(), wait);
    if (!popped) return popped.status();
    LoadedBatch batch{std::move(popped->info()), {}};
    const auto owner = share_until_fork<CudaBatch>(*std::move(popped), recycler);
    for (const TensorSpec& spec : batch.info.columns) {
      Tensor column =
          Tensor::on_device(spec, owner->batch().device(batch.columns.size()).data(), owner);
      if (spec.bytes() != 0 && is_small(spec, batch.info)) column = gpu_->copy_of(column);
      batch.columns.push_back(std::move(column));
    }
    return Result<LoadedBatch>(std::in_place, std::move(batch));
  }

  void stop() noexcept override { op_->stop(); }

 private:
  const std::shared_ptr<Gpu> gpu_;
  std::shared_ptr<Pool> pool_;
  std::optional<CudaQueueOp> op_;
};

std::unique_ptr<Device::Run> Gpu::start(const BatchOp& batches, const RunOptions& options) {
  return std::make_unique<GpuRun>(batches, options, shared_from_this());
}

}  // namespace

std::shared_ptr<Device> gpu_device(int index, RunJob run_job) {
  return std::make_shared<Gpu>(index, std::move(run_job));
}

int own_gpu() {
  int count = 0;
  if (cudaGetDeviceCount(&count) != cudaSuccess || count == 0) return CudaBackend(0).device();
  int current = 0;
  check_cuda(cudaGetDevice(&current), "cudaGetDevice");
  // Where each rank sees only its own GPU, that is number 0 for all.
  return current != 0 ? current
                      : static_cast<int>(local_rank().index % static_cast<std::uint64_t>(count));
}

}  // namespace penstock::ops
