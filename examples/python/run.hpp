// Run: a DataQueueOp on a device that is chosen at run time, whose batches are Values.
#pragma once

#include <array>
#include <functional>
#include <memory>

#include "ops/data_queue_op.hpp"
#include "ops/stub/result.hpp"
#include "python/process.hpp"

namespace penstock::python {

class Run {
 public:
  struct Batch {
    std::array<ops::Value, 2> columns;  ///< images and labels
    ops::Progress next;
    bool is_repeat = false;
  };

  virtual ~Run() = default;

  /// Fills `batch` if it returns ok. Its labels have memory of their own, since loops keep an
  /// epoch's labels, which must not keep its images too.
  virtual Status pop(Batch& batch, const Wait& wait) = 0;

 protected:
  /// `owner` keeps `popped` alive.
  template <class Popped>
  static void view(const Popped& popped, const std::shared_ptr<const void>& owner,
                   const std::shared_ptr<ops::DeviceMemory>& device, Batch& batch) {
    batch.next = popped.info().next;
    batch.is_repeat = popped.info().is_repeat;
    for (std::size_t i = 0; i < batch.columns.size(); ++i) {
      batch.columns[i] = {std::make_shared<const ops::Tensor>(popped.info().columns.at(i),
                                                              popped.device(i).data(), owner),
                          device};
    }
  }
};

/// Its workers end before the interpreter does.
template <class Op>
struct Feed {
  explicit Feed(const auto&... arguments) : op(arguments...) {}

  Op op;
  std::stop_callback<std::function<void()>> at_exit{exit_token(), [this] { op.stop(); }};
};

using StartRun = std::function<std::unique_ptr<Run>(const ops::BatchOp&, const ops::RunOptions&)>;

StartRun runs_on_host();

/// Throws if the GPU cannot be used.
StartRun runs_on_gpu(int index);

/// What "cuda" means on the calling thread. Throws if there is no GPU.
int own_gpu();

}  // namespace penstock::python
