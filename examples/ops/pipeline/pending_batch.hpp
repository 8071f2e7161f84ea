// PendingBatch: a batch on its way through the Engine. Outlet: where the Engine's batches go.
#pragma once

#include <cstddef>
#include <exception>
#include <functional>
#include <memory>
#include <optional>
#include <penstock/wait.hpp>
#include <span>
#include <vector>

#include "ops/pipeline/batch_layout.hpp"

namespace penstock::ops {

/// A batch without rows ends an epoch or, if its info has an error, the run.
struct PendingBatch {
  /// Some consecutive rows.
  struct Part {
    PendingBatch* batch;
    std::size_t first, count;
  };

  /// The batch keeps its first `rows_kept` rows, and is followed by the error.
  struct Fault {
    std::size_t row;
    std::size_t rows_kept;
    std::exception_ptr error;
  };

  /// The Engine's bookkeeping, guarded by its lock.
  struct State {
    std::size_t claimed = 0, loaded = 0, written = 0;  ///< rows
    bool has_first_row = false;
    bool is_open = false;
    bool is_dropped = false;  ///< a fault comes before it
    std::optional<Fault> fault;
  };

  std::span<TensorRow> rows() noexcept { return std::span(store).first(info.rows); }

  /// Clears the batch for reuse. It keeps its memory, so that a steady stream allocates little.
  void reset() noexcept {
    info = {};
    state = {};
  }

  BatchInfo info;
  std::uint64_t first = 0;       ///< its first row's position, if its rows are consecutive
  std::vector<TensorRow> store;  ///< those past info.rows are kept for their memory
  State state;
  std::vector<Part> waiting_parts;  ///< loaded before the batch was open

  // Set by the Outlet. Without `commit`, nothing is written.
  BatchLayout layout;
  std::vector<std::span<std::byte>> memory;
  std::move_only_function<void(BatchInfo&&)> commit;
};

using PendingBatches = std::vector<std::unique_ptr<PendingBatch>>;

/// The destination of the Engine's batches. One thread at a time calls it.
class Outlet {
 public:
  virtual ~Outlet() = default;

  /// Reserves the next position in the output order for the batch. `known` are its loaded rows,
  /// from the first on. After a timeout it is called again for the same batch.
  virtual Status open(PendingBatch& batch, std::span<TensorRow> known, const Wait& wait) = 0;

  /// No batch follows those that are open.
  virtual void close() = 0;
};

}  // namespace penstock::ops
