// Device: where a run's batches go, for code that knows no backend.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "ops/pipeline/batch_op.hpp"
#include "ops/pipeline/channel.hpp"

namespace penstock::ops {

/// Each column keeps its memory alive, and may outlive its run. A column much smaller than the
/// batch has its own memory, so that a loop that keeps the labels does not keep the images too.
struct LoadedBatch {
  /// The column with this name in the schema. Throws std::out_of_range.
  const Tensor& operator[](std::string_view name) const;

  BatchInfo info;
  std::vector<Tensor> columns;
};

class Device {
 public:
  /// A DataQueueOp on the device. One thread at a time pops, and any may stop it.
  class Run {
   public:
    virtual ~Run() = default;
    virtual Result<LoadedBatch> pop(const Wait& wait) = 0;
    virtual void stop() noexcept = 0;

   protected:
    static bool is_small(const TensorSpec& column, const BatchInfo& batch) noexcept {
      return column.bytes() <= batch.bytes() / 16;
    }
  };

  virtual ~Device() = default;
  virtual std::unique_ptr<Run> start(const BatchOp& batches, const RunOptions& options) = 0;
};

std::shared_ptr<Device> host_device() noexcept;

/// Runs a job that waits for the GPU, now or on another thread. It does not throw.
using RunJob = std::function<void(const std::function<void()>&)>;

/// A GPU as a Device, which keeps its memory from run to run, and frees it through `run_job` when
/// destroyed. This and own_gpu() need penstock-ops-cuda, and throw if there is no such GPU.
std::shared_ptr<Device> gpu_device(int index, RunJob run_job = [](const auto& job) { job(); });

/// The calling thread's current GPU if that is not GPU 0, and otherwise the one for its local rank.
/// Creates no CUDA context.
int own_gpu();

/// A device as a user names it.
struct DeviceName {
  /// From "cpu", "cuda" or "cuda:N". Throws std::invalid_argument.
  static DeviceName parse(std::string_view text);

  bool is_cuda = false;
  std::optional<int> index = std::nullopt;
};

}  // namespace penstock::ops
