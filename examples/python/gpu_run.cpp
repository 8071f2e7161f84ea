#include "ops/cuda_batch.hpp"
#include "python/run.hpp"

namespace penstock::python {
namespace {

class GpuRun final : public Run {
 public:
  GpuRun(const ops::BatchOp& batches, const ops::RunOptions& options, const CudaBackend& backend)
      : recycler_(std::make_shared<ops::CudaRecycler>(backend)), feed_(batches, options, backend) {}
  ~GpuRun() override { recycler_->close(); }

  // The user's streams are not known until each asks for the batch.
  Status pop(Batch& batch, const Wait& wait) override {
    recycler_->collect();
    auto popped = feed_.op.pop(recycler_->backend().copy_stream(), wait);
    if (!popped) return popped.status();
    const auto owner = share_until_fork<ops::CudaBatch>(*std::move(popped), recycler_);
    view(owner->batch(), owner, owner, batch);
    return Status::ok;
  }

 private:
  std::shared_ptr<ops::CudaRecycler> recycler_;
  Feed<CudaBackend> feed_;
};

}  // namespace

StartRun runs_on_gpu(int index) {
  return
      [backend = CudaBackend(index)](const ops::BatchOp& batches, const ops::RunOptions& options) {
        return std::make_unique<GpuRun>(batches, options, backend);
      };
}

int own_gpu() { return ops::own_gpu(); }

}  // namespace penstock::python
