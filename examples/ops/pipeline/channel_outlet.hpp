// ChannelOutlet: an Outlet that gives each batch a slot of a channel. Part of DataQueueOp.
#pragma once

#include <algorithm>
#include <cstddef>
#include <optional>
#include <utility>

#include "ops/pipeline/channel.hpp"
#include "ops/pipeline/pending_batch.hpp"

namespace penstock::ops {

/// What decides the capacity of a channel that is given to an op.
enum class Capacity { as_given, from_prefetch };

template <class Backend>
class ChannelOutlet final : public Outlet {
 public:
  /// `batches` and `channel` must outlive the outlet.
  ChannelOutlet(const BatchOp& batches, Channel<Backend>& channel, Capacity capacity,
                std::optional<std::size_t> prefetch)
      : batches_(batches),
        channel_(channel),
        fits_capacity_(capacity == Capacity::from_prefetch && !prefetch) {
    if (prefetch == 0U) throw std::invalid_argument("the prefetch must not be 0");
    if (capacity == Capacity::from_prefetch) channel.set_capacity(prefetch.value_or(1));
  }

  Status open(PendingBatch& batch, std::span<TensorRow> known, const Wait& wait) override {
    std::span<const std::size_t> sizes;
    if (!known.empty()) {
      if (batch.info.columns.empty()) batch.layout.make(batches_, known, batch.info);
      if (fits_capacity_) fit_capacity(batch.info);
      sizes = batch.layout.sizes();
    }
    auto slot = channel_.reserve(sizes, wait);
    if (!slot) return slot.status();
    batch.memory.clear();
    for (std::size_t column = 0; column < sizes.size(); ++column)
      batch.memory.push_back(slot->host(column));
    // If the channel has stopped, the next reserve says so.
    batch.commit = [slot = *std::move(slot)](BatchInfo&& info) mutable {
      for (std::size_t column = 0; column < info.columns.size(); ++column)
        slot.shrink(column, info.columns[column].bytes());
      (void)slot.commit(std::move(info));
    };
    return Status::ok;
  }

  void close() override { channel_.close(); }

 private:
  // Sizes the channel for full batches, since a run may start with a short one.
  void fit_capacity(const BatchInfo& info) {
    constexpr std::uint64_t mebibyte = 1U << 20U;
    constexpr std::uint64_t most_bytes = (Backend::copies ? 64 : 320) * mebibyte;
    const std::size_t row_bytes = std::max<std::size_t>(info.bytes() / info.rows, 1);
    if (row_bytes <= largest_row_) return;
    largest_row_ = row_bytes;
    const std::uint64_t bytes =
        row_bytes * std::min<std::uint64_t>(batches_.options().size, batches_.input().size());
    const std::uint64_t useful = std::clamp<std::uint64_t>(4 * mebibyte / bytes, 4, 16);
    channel_.set_capacity(std::clamp<std::uint64_t>(most_bytes / bytes, 1, useful));
  }

  const BatchOp& batches_;
  Channel<Backend>& channel_;
  const bool fits_capacity_;
  std::size_t largest_row_ = 0;  // in bytes
};

}  // namespace penstock::ops
