// Source: a data set whose rows can be loaded in any order.
#pragma once

#include <cstdint>
#include <string>

#include "ops/tensor.hpp"
#include "ops/text.hpp"

namespace penstock::ops {

class Source {
 public:
  virtual ~Source() = default;

  virtual std::uint64_t size() const = 0;

  /// Appends the columns of row `id` to `row`, which is empty. They may be views of the source's
  /// own memory. Many threads call this at once. Throw BadRow if the row's data is at fault.
  virtual void load(std::uint64_t id, TensorRow& row) const = 0;

  /// For a source that is quicker with several rows at once, up to best_run(). Given empty rows
  /// with their ids, it fills those that it has at hand. load() is then called for the others.
  virtual void load_ready(std::span<TensorRow> /*rows*/) const {}
  virtual std::size_t best_run() const { return 1; }

  /// Waits for what earlier loads left to do in the background, and throws if that failed.
  virtual void flush() const {}

  /// For messages.
  virtual std::string name_of(std::uint64_t id) const { return formatted("row {}", id); }
};

}  // namespace penstock::ops
