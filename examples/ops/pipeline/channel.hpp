// Channel: the DataQueue that carries batches of tensors.
//
// A batch without columns ends an epoch or, if it has an error, the stream.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <functional>
#include <penstock/data_queue.hpp>
#include <ranges>
#include <string>
#include <vector>

#include "ops/core/row.hpp"
#include "ops/pipeline/run_options.hpp"

namespace penstock::ops {

struct BatchInfo {
  bool ends_epoch() const noexcept { return columns.empty() && !error; }

  /// The total size of the batch's columns.
  std::size_t bytes() const noexcept {
    return std::ranges::fold_left(columns | std::views::transform(&TensorSpec::bytes), 0UZ,
                                  std::plus());
  }

  std::uint64_t epoch = 0;
  std::uint64_t index = 0;  ///< within the epoch
  std::size_t rows = 0;
  std::size_t worker = 0;  ///< the worker that committed it: the one field that depends on timing
  std::vector<TensorSpec> columns;
  std::vector<std::uint64_t> ids;    ///< the rows' ids in their source
  Progress next;                     ///< where to resume after this batch
  std::vector<std::string> skipped;  ///< "PATH: CAUSE" for each bad row since the last batch
  bool is_repeat = false;  ///< its one row was delivered before, and keeps a fixed count of batches
  std::exception_ptr error;

  std::shared_ptr<const Schema> schema;  ///< the rows' schema
  std::size_t cache_misses = 0;

  /// By column, then row. A column of strings stays on the host, with no bytes in the channel.
  std::vector<std::vector<std::string>> strings;
};

template <class Backend = HostBackend>
using Channel = DataQueue<BatchInfo, Backend>;

/// Pops a batch, or says end_of_epoch, or fails the channel with the stream's error and throws it.
template <class Backend>
Result<typename Channel<Backend>::Batch> pop_batch(Channel<Backend>& channel,
                                                   typename Backend::Stream stream,
                                                   const Wait& wait = {},
                                                   const OnSkip& on_skip = print_skip) {
  auto batch = channel.pop(stream, wait);
  if (!batch) return batch;
  const BatchInfo& info = batch->info();
  for (const std::string& reason : info.skipped) on_skip(reason);
  if (info.error) {
    channel.fail(info.error);
    std::rethrow_exception(info.error);
  }
  if (info.ends_epoch()) return Status::end_of_epoch;
  return batch;
}

}  // namespace penstock::ops
