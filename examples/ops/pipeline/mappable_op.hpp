// MappableOp: an op that describes rows, and has no threads of its own.
//
// Any thread can ask it for any row of any epoch, and always gets the same row. RowStream and
// DataQueueOp run a MappableOp on workers.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <stop_token>
#include <string>
#include <string_view>

#include "ops/core/data_error.hpp"
#include "ops/core/op.hpp"
#include "ops/core/row.hpp"
#include "ops/trace/timeline.hpp"

namespace penstock::ops {

/// The thread that is loading.
struct Worker {
  Timeline::Span begin(std::string_view activity) const noexcept {
    return {timeline, id, activity};
  }

  std::stop_token stop;
  int id = 0;
  Timeline* timeline = nullptr;

  /// The op, if any, whose rows the worker already has. That op's load() leaves them as they are.
  const Op* already_loaded = nullptr;
};

class MappableOp : public Op {
 public:
  /// The number of positions in each epoch.
  virtual std::uint64_t size() const = 0;

  /// Replaces `rows` with those from position `first` on. They may be views that last as long as
  /// this op. A row's error is stored in the row. Throws Cancelled if the worker is stopped.
  virtual void load(std::uint64_t epoch, std::uint64_t first, std::span<TensorRow> rows,
                    const Worker& worker) const = 0;

  /// What messages call the row with this id, such as its file's path.
  virtual std::string name_of(std::uint64_t id) const = 0;

  /// How many rows are best loaded in one call.
  virtual std::size_t best_run() const { return 1; }

  /// Whether rows may be dropped. If not, each row's index in its batch is known before loading.
  virtual bool may_drop() const { return true; }

  /// The op at the start of the chain, if its source is sequential.
  virtual const MappableOp* sequential_leaf() const { return nullptr; }

  /// Calls the source's flush(). The Engine calls it at each epoch's end.
  virtual void flush() const {}

  /// How many MapOps with this key a row has been through when it leaves this op.
  virtual std::uint64_t maps_with(std::uint64_t /*key*/) const { return 0; }

 protected:
  /// Runs `step`. What it throws becomes the row's error.
  template <class Step>
  void attempt(TensorRow& row, Step step) const {
    try {
      return step();
    } catch (const BadRow& cause) {
      row.error = std::make_exception_ptr(DataError(name_of(row.id), cause.what()));
    } catch (...) {
      row.error = std::current_exception();
    }
    row.clear();
  }
};

}  // namespace penstock::ops
