// Source: a data set whose rows can be loaded in any order.
#pragma once

#include <cstdint>
#include <span>
#include <stop_token>
#include <string>

#include "ops/core/data_error.hpp"
#include "ops/core/row.hpp"
#include "ops/core/text.hpp"

namespace penstock::ops {

class Source {
 public:
  virtual ~Source() = default;

  virtual std::uint64_t size() const = 0;

  /// Appends the columns of row `id` to `row`, which is empty. They may be views of the source's
  /// own memory. Many threads call this at once. Throw BadRow if the row's data is at fault.
  virtual void load(std::uint64_t id, TensorRow& row) const = 0;

  /// The rows' schema. A source that learns it only from a row sets TensorRow::schema instead.
  virtual const Schema& schema() const { return Schema::unnamed(); }

  /// For a source that is quicker with several rows at once, up to best_run(). Given empty rows
  /// with their ids, it fills those that it has at hand, or sets their errors. load() is then
  /// called for the others.
  virtual void load_ready(std::span<TensorRow> /*rows*/, const std::stop_token& /*stop*/) const {}
  virtual std::size_t best_run() const { return 1; }

  /// If true, a run loads on one thread at a time, in the epoch's order, a batch at a time.
  virtual bool is_sequential() const { return false; }

  /// Waits for what earlier loads left to do in the background, and throws if that failed.
  virtual void flush() const {}

  /// For messages.
  virtual std::string name_of(std::uint64_t id) const { return formatted("row {}", id); }
};

}  // namespace penstock::ops
