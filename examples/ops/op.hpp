// What ops have in common.
//
// A MappableOp describes rows: any thread can ask it for any row of any epoch, and always gets the
// same one. It has no threads of its own. RowStream and DataQueueOp run one on workers.
#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <memory>
#include <optional>
#include <span>
#include <stdexcept>
#include <stop_token>
#include <string_view>
#include <utility>

#include "ops/callback.hpp"
#include "ops/cores.hpp"
#include "ops/data_error.hpp"
#include "ops/tensor.hpp"
#include "ops/timeline.hpp"

namespace penstock::ops {

class Op {
 public:
  virtual ~Op() = default;
  virtual std::string_view name() const = 0;
};

/// The thread that is loading.
struct Worker {
  Timeline::Span begin(std::string_view activity) const noexcept {
    return {timeline, id, activity};
  }

  std::stop_token stop;
  int id = 0;
  Timeline* timeline = nullptr;
};

class MappableOp : public Op {
 public:
  /// Positions in each epoch.
  virtual std::uint64_t size() const = 0;

  /// Replaces `rows` with those from position `first` on. They may be views that last as long as
  /// this op. A row's error is stored in it. Throws Cancelled if the worker is stopped.
  virtual void load(std::uint64_t epoch, std::uint64_t first, std::span<TensorRow> rows,
                    const Worker& worker) const = 0;

  /// What messages call the row with this id, such as its file's path.
  virtual std::string name_of(std::uint64_t id) const = 0;

  /// How many rows are best loaded in one call.
  virtual std::size_t best_run() const { return 1; }

  /// The most rows that a worker should take on at once.
  virtual std::size_t grain() const { return std::numeric_limits<std::size_t>::max(); }

  /// Called at each epoch's end: its source's flush().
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

/// A part of a pipeline, given as a value or as a std::shared_ptr. Never null.
template <class Base>
class Shared {
 public:
  template <std::derived_from<Base> Derived>
  Shared(Derived part) : part_(std::make_shared<Derived>(std::move(part))) {}

  template <std::derived_from<Base> Derived>
  Shared(std::shared_ptr<Derived> part) : part_(std::move(part)) {
    if (!part_) throw std::invalid_argument("a part of a pipeline is null");
  }

  const Base& operator*() const noexcept { return *part_; }
  const Base* operator->() const noexcept { return part_.get(); }

 private:
  std::shared_ptr<const Base> part_;
};

/// A place in a run: the next row's position, and the next batch's index.
struct Progress {
  void require_within(std::uint64_t positions) const;
  bool operator==(const Progress&) const = default;

  std::uint64_t epoch = 0;
  std::uint64_t position = 0;
  std::uint64_t batch = 0;
};

/// What a DataError in a row does. Any other error always ends the run.
enum class OnError { fail, skip };

/// "PATH: CAUSE" if the row has an error that this policy passes over.
std::optional<std::string> excuse(const TensorRow& row, OnError policy);

/// For an epoch that gave nothing because of bad rows. `reason` is one row's.
std::exception_ptr nothing_left(std::uint64_t epoch, const std::string& reason);

using OnSkip = Callback<void(const std::string& reason)>;

/// On standard error.
void print_skip(const std::string& reason);

struct RunOptions {
  static constexpr std::uint64_t endless = std::numeric_limits<std::uint64_t>::max();

  std::size_t workers = usable_cores();
  std::uint64_t epochs = 1;  ///< it ends before the epoch with this number
  Progress start = {};
  OnError on_error = OnError::fail;
  OnSkip on_skip = print_skip;
  Timeline* timeline = nullptr;  ///< must outlive the run

  /// Batches made ahead. By default as many as fit in 320 MiB, or in 64 MiB on a GPU, but at least
  /// one, and no more than the workers can keep busy.
  std::optional<std::size_t> prefetch = std::nullopt;
};

}  // namespace penstock::ops
