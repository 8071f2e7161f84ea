// Which slot of a Connector has the item with a given index. One thread at a time writes it, and
// consumers read it without a lock.
#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>

#include "storage.hpp"
#include "system.hpp"

namespace penstock::detail {

class ItemTable {
 public:
  static constexpr std::size_t none = SIZE_MAX;

  /// find() knows at least the latest `recent` indices, which must be no fewer than the slots.
  ItemTable(std::size_t slots, std::size_t recent)
      : entries_(std::bit_ceil(recent)), index_in_slot_(slots), mask_(entries_.size() - 1) {}

  /// Indices start here, so that no entry matches one at first.
  std::uint64_t first_index() const noexcept { return entries_.size(); }

  void add(std::uint64_t index, std::size_t slot) noexcept {
    index_in_slot_[slot] = index;
    // Pairs with the acquire in find(): the consumer sees the item, as the writer has.
    entry_of(index).word.store((index & ~mask_) | slot, release);
  }

  /// The slot, or `none` if the index has not been added or is no longer recent.
  [[gnu::always_inline]] std::size_t find(std::uint64_t index) const noexcept {
    const std::uint64_t slot = entry_of(index).word.load(acquire) ^ (index & ~mask_);
    return slot > mask_ ? none : static_cast<std::size_t>(slot);
  }

  /// For the writer, and an item that is still in its slot. It has to search only if a consumer
  /// lags far behind while the producers whose slots it holds keep skipping.
  std::size_t slot_of(std::uint64_t index) const noexcept {
    if (const std::size_t slot = find(index); slot != none) return slot;
    return static_cast<std::size_t>(std::ranges::find(index_in_slot_, index) -
                                    index_in_slot_.begin());
  }

  void reset() noexcept {
    for (Entry& entry : entries_) entry.word.store(0, relaxed);
    std::ranges::fill(index_in_slot_, 0);
  }

 private:
  // The index gives an entry's place by its low bits, so the word has the slot in theirs.
  struct Entry {
    Atomic<std::uint64_t> word{0};
  };

  Entry& entry_of(std::uint64_t index) const noexcept {
    return entries_[static_cast<std::size_t>(index & mask_)];
  }

  Array<Entry> entries_;
  Array<std::uint64_t> index_in_slot_;
  const std::uint64_t mask_;
};

}  // namespace penstock::detail
