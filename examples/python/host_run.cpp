#include "python/run.hpp"

namespace penstock::python {
namespace {

class HostRun final : public Run {
 public:
  HostRun(const ops::BatchOp& batches, const ops::RunOptions& options) : feed_(batches, options) {}

  Status pop(Batch& batch, const Wait& wait) override {
    auto popped = feed_.op.pop(wait);
    if (!popped) return popped.status();
    const auto owner = share_until_fork<ops::Channel<>::Batch>(*std::move(popped));
    view(*owner, owner, nullptr, batch);
    batch.columns[1] = batch.columns[1].tensor().clone();
    return Status::ok;
  }

 private:
  Feed<ops::DataQueueOp<>> feed_;
};

}  // namespace

StartRun runs_on_host() {
  return [](const ops::BatchOp& batches, const ops::RunOptions& options) {
    return std::make_unique<HostRun>(batches, options);
  };
}

}  // namespace penstock::python
