// RunOptions: how workers run an op. None of them changes a row.
#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>
#include <string>

#include "ops/core/callback.hpp"
#include "ops/core/cores.hpp"
#include "ops/trace/timeline.hpp"

namespace penstock::ops {

/// A place in a run: the next row's position, and the next batch's index.
struct Progress {
  bool operator==(const Progress&) const = default;

  std::uint64_t epoch = 0;
  std::uint64_t position = 0;
  std::uint64_t batch = 0;
};

/// What a DataError in a row does. Any other error always ends the run.
enum class OnError { fail, skip };

using OnSkip = Callback<void(const std::string& reason)>;

/// Prints the reason on standard error.
void print_skip(const std::string& reason);

struct RunOptions {
  static constexpr std::uint64_t endless = std::numeric_limits<std::uint64_t>::max();

  /// By default one for each usable core, and more while they wait for storage.
  std::optional<std::size_t> workers = std::nullopt;
  std::uint64_t epochs = 1;  ///< the run ends before the epoch with this number
  Progress start = {};
  OnError on_error = OnError::fail;
  OnSkip on_skip = print_skip;
  Timeline* timeline = nullptr;  ///< must outlive the run

  /// Batches made ahead. By default 4, or up to 16 small ones, but no more than fit in 320 MiB, or
  /// in 64 MiB on a GPU, and at least one.
  std::optional<std::size_t> prefetch = std::nullopt;
};

}  // namespace penstock::ops
