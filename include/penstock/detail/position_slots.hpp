// A Connector's slots. Each has a stamp that says which position it stands for, and in what state.
//
// Positions here run on from epoch to epoch. On demand, position p lives in slot p % count. In
// round robin each producer goes round a lane of its own, where a skip takes no slot.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <new>
#include <utility>

#include "storage.hpp"
#include "system.hpp"

namespace penstock::detail {

enum class Mark : std::uint64_t { vacant, claimed, filled, skipped };

constexpr std::uint64_t stamp_of(std::uint64_t position, Mark mark) noexcept {
  return position * 4 + std::to_underlying(mark);
}
constexpr Mark mark_of(std::uint64_t stamp) noexcept { return static_cast<Mark>(stamp % 4); }

inline constexpr std::uint64_t last_position = std::uint64_t{1} << 60;

// The item follows it in memory.
struct PositionSlot {
  // Stored with release and loaded with acquire: it hands the item over, and the slot back.
  Atomic<std::uint64_t> stamp{0};
};

class PositionSlots {
 public:
  PositionSlots(std::size_t lanes, std::size_t lane_length, std::size_t item_size,
                std::size_t item_alignment)
      : lane_length_(lane_length),
        count_(checked_product(lanes, lane_length)),
        stride_(round_up(item_offset(item_alignment) + item_size,
                         std::max(item_alignment, alignof(PositionSlot)))),
        storage_(count_, stride_, std::max(item_alignment, cache_line)) {
    for (std::size_t i = 0; i < count_; ++i) std::construct_at(at(i));
    reset();
  }

  PositionSlots(const PositionSlots&) = delete;
  PositionSlots& operator=(const PositionSlots&) = delete;
  ~PositionSlots() {
    for (std::size_t i = 0; i < count_; ++i) std::destroy_at(at(i));
  }

  // Goes round one lane.
  class Cursor {
   public:
    Cursor() noexcept = default;
    Cursor(const PositionSlots& slots, std::size_t first, std::size_t length) noexcept
        : at_(slots.at(first)),
          first_(at_),
          last_(slots.at(first + length - 1)),
          stride_(slots.stride_) {}

    PositionSlot* get() const noexcept { return at_; }
    void step() noexcept { at_ = at_ == last_ ? first_ : offset(at_, stride_); }

   private:
    friend PositionSlots;

    PositionSlot* at_ = nullptr;
    PositionSlot* first_ = nullptr;
    PositionSlot* last_ = nullptr;
    std::size_t stride_ = 0;
  };

  Cursor lane(std::size_t index) const noexcept {
    return {*this, index * lane_length_, lane_length_};
  }
  Cursor whole_from(std::uint64_t position) const noexcept {
    Cursor cursor(*this, 0, count_);
    cursor.at_ = home_of(position);
    return cursor;
  }

  std::size_t lane_length() const noexcept { return lane_length_; }
  std::size_t count() const noexcept { return count_; }
  PositionSlot* at(std::size_t index) const noexcept {
    return offset(storage_.as<PositionSlot>(), index * stride_);
  }
  PositionSlot* home_of(std::uint64_t position) const noexcept {
    return at(static_cast<std::size_t>(position % count_));
  }

  template <class T>
  static T* item(PositionSlot* slot) noexcept {
    return static_cast<T*>(static_cast<void*>(offset(slot, item_offset(alignof(T)))));
  }

  /// Hands a filled or skipped slot on to the position one lap later.
  void vacate(PositionSlot* slot) const noexcept {
    slot->stamp.store(stamp_of(slot->stamp.load(relaxed) / 4 + count_, Mark::vacant), release);
  }

  void reset() noexcept {
    for (std::size_t i = 0; i < count_; ++i) at(i)->stamp.store(stamp_of(i, Mark::vacant), relaxed);
  }

 private:
  static constexpr std::size_t item_offset(std::size_t alignment) noexcept {
    return round_up(sizeof(PositionSlot), alignment);
  }
  static PositionSlot* offset(PositionSlot* slot, std::size_t bytes) noexcept {
    return static_cast<PositionSlot*>(
        static_cast<void*>(reinterpret_cast<std::byte*>(slot) + bytes));
  }

  const std::size_t lane_length_;
  const std::size_t count_;
  const std::size_t stride_;
  Storage storage_;
};

}  // namespace penstock::detail
