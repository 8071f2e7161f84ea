#include "ops/interop/device.hpp"

#include <stdexcept>

#include "ops/core/origin.hpp"
#include "ops/core/text.hpp"
#include "ops/pipeline/data_queue_op.hpp"

namespace penstock::ops {
namespace {

class HostRun final : public Device::Run {
 public:
  HostRun(const BatchOp& batches, const RunOptions& options) : op_(batches, options) {}

  Result<LoadedBatch> pop(const Wait& wait) override {
    auto popped = op_.pop(wait);
    if (!popped) return popped.status();
    const auto owner = share_until_fork<Channel<>::Batch>(*std::move(popped));
    LoadedBatch batch{std::move(owner->info()), {}};
    batch.columns.reserve(batch.info.columns.size());
    for (const TensorSpec& spec : batch.info.columns) {
      const std::byte* const bytes = owner->device(batch.columns.size()).data();
      batch.columns.push_back(is_small(spec, batch.info) ? Tensor(spec, bytes).clone()
                                                         : Tensor(spec, bytes, owner));
    }
    return Result<LoadedBatch>(std::in_place, std::move(batch));
  }

  void stop() noexcept override { op_.stop(); }

 private:
  DataQueueOp<> op_;
};

struct Host final : Device {
  std::unique_ptr<Run> start(const BatchOp& batches, const RunOptions& options) override {
    return std::make_unique<HostRun>(batches, options);
  }
};

}  // namespace

const Tensor& LoadedBatch::operator[](std::string_view name) const {
  if (const std::optional<std::size_t> column = info.schema->find(name)) return columns.at(*column);
  throw std::out_of_range(formatted("the batch has no column called {}", name));
}

std::shared_ptr<Device> host_device() noexcept {
  static constinit Host host;
  return {std::shared_ptr<void>(), &host};
}

DeviceName DeviceName::parse(std::string_view text) {
  constexpr std::string_view numbered = "cuda:";
  if (text == "cpu" || text == "cuda") return {text == "cuda"};
  if (text.starts_with(numbered)) {
    if (const auto index = whole_number<int>(text.substr(numbered.size())); index >= 0)
      return {.is_cuda = true, .index = index};
  }
  throw std::invalid_argument(formatted("the device '{}' is not cpu, cuda or cuda:N", text));
}

}  // namespace penstock::ops
