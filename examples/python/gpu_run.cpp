#include "ops/cuda_batch.hpp"
#include "python/run.hpp"

namespace penstock::python {
namespace {

class GpuRun final : public Run {
 public:
  GpuRun(const ops::BatchOp& batches, const ops::RunOptions& options, const CudaBackend& backend)
      : feed_(batches, options, backend) {}

  // The user's streams are not known until each asks for the batch.
  Status pop(Batch& batch, const Wait& wait) override {
    const CudaBackend& backend = feed_.op.channel().backend();
    auto popped = feed_.op.pop(backend.copy_stream(), wait);
    if (!popped) return popped.status();
    const auto owner = share_until_fork<ops::CudaBatch>(*std::move(popped), backend);
    view(owner->batch(), owner, owner, batch);
    return Status::ok;
  }

 private:
  Feed<CudaBackend> feed_;
};

}  // namespace

StartRun runs_on_gpu(int index) {
  return
      [backend = CudaBackend(index)](const ops::BatchOp& batches, const ops::RunOptions& options) {
        return std::make_unique<GpuRun>(batches, options, backend);
      };
}

int current_gpu() {
  int index = 0;
  return cudaGetDevice(&index) == cudaSuccess ? index : 0;
}

}  // namespace penstock::python
