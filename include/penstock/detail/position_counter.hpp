// Hands out an on-demand Connector's positions, by a fetch-and-add that cannot fail.
//
// One word holds a limit, below which every position has room, and the number of positions left
// below it. A claim takes one off that number, and the word that it gets back says whether there
// was one and which. So a claim that finds none holds nothing, and may sleep or time out. Producers
// raise the limit in batches, by scanning the slots under a lock.
#pragma once

#include <algorithm>
#include <cstdint>
#include <mutex>

#include "lock.hpp"
#include "position_slots.hpp"
#include "system.hpp"

namespace penstock::detail {

class PositionCounter {
 public:
  static constexpr std::uint64_t none = UINT64_MAX;

  PositionCounter(const PositionSlots& slots, YieldStats& yields) noexcept
      : slots_(slots), lock_(yields, Fence::asymmetric) {}

  /// The next position, if its slot is known to be vacant, and otherwise `none`.
  [[gnu::always_inline]] std::uint64_t take_known() noexcept {
    // Pairs with the releases in raise_limit(): the slot's last reader is done with it.
    const Permits before = decode(word_.fetch_add(0 - one_permit, acquire));
    if (before.left <= 0) return none;
    const bool scans =
        before.left % scan_interval == scan_interval - 1 && before.left < most_permits;
    if (scans && lock_.try_lock()) [[unlikely]]
      raise_limit_and_unlock();
    return before.limit - static_cast<std::uint64_t>(before.left);
  }

  /// The next position, if its slot is vacant, and otherwise `none`.
  std::uint64_t take() noexcept {
    const auto has_permits = [this] { return permits().left > 0; };
    while (has_room()) {
      if (!has_permits() && (lock_.try_lock() || lock_.lock({Wait(), has_permits}) == Status::ok))
        raise_limit_and_unlock();
      if (const std::uint64_t position = take_known(); position != none) return position;
    }
    return none;
  }

  /// Whether take() is worth calling. Safe at any time.
  bool has_room() const noexcept {
    const Permits now = permits();
    // A later stamp means that the word is out of date.
    return now.left > 0 ||
           slots_.home_of(now.limit)->stamp.load(relaxed) >= stamp_of(now.limit, Mark::vacant);
  }

  /// While no producer is taking one.
  void restart_at(std::uint64_t position) noexcept {
    scanned_until_ = position;
    near_limit_.store(position, relaxed);
    word_.store(encode({position, 0}), relaxed);
  }

 private:
  struct Permits {
    std::uint64_t limit;
    std::int32_t left;  // below 0 by the claims that found none
  };

  static constexpr std::uint64_t one_permit = std::uint64_t{1} << 32;
  static constexpr std::uint64_t most_in_a_scan = 1024;
  static constexpr std::int32_t most_permits = 1 << 16;
  static constexpr std::int32_t scan_interval = real_or_model(32, 4);

  // The word has `left` in its high half, and the low half of `limit` in its own.
  static std::uint64_t encode(Permits permits) noexcept {
    return static_cast<std::uint32_t>(permits.left) * one_permit + permits.limit % one_permit;
  }
  Permits decode(std::uint64_t word) const noexcept {
    const std::uint64_t near = near_limit_.load(relaxed);
    const auto distance = static_cast<std::int32_t>(word - near);
    return {near + static_cast<std::uint64_t>(distance),
            static_cast<std::int32_t>(word / one_permit)};
  }
  Permits permits() const noexcept { return decode(word_.load(relaxed)); }

  [[gnu::noinline]] void raise_limit_and_unlock() noexcept {
    const std::lock_guard guard(lock_, std::adopt_lock);
    const std::uint64_t vacant_until = scan();
    std::uint64_t word = word_.load(relaxed);
    // Concurrent claims may keep failing the exchange. Giving up is safe: the first claim that
    // finds no permit raises the limit, in take().
    for (int tries = 0; tries < 2; ++tries) {
      const Permits before = decode(word);
      if (before.limit == vacant_until) return;
      const auto added = static_cast<std::int32_t>(vacant_until - before.limit);
      const std::uint64_t raised = encode({vacant_until, std::max(before.left, 0) + added});
      // With none left, the claims that this overwrites got nothing.
      if (before.left <= 0) return word_.store(raised, release);
      if (word_.compare_exchange_strong(word, raised, release)) return;
    }
  }

  std::uint64_t scan() noexcept {
    std::uint64_t position = scanned_until_;
    PositionSlots::Cursor cursor = slots_.whole_from(position);
    for (const std::uint64_t end = position + most_in_a_scan; position != end; ++position) {
      // Pairs with the release in PositionSlots::vacate().
      if (cursor.get()->stamp.load(acquire) != stamp_of(position, Mark::vacant)) break;
      cursor.step();
    }
    if (position - near_limit_.load(relaxed) > most_permits) near_limit_.store(position, relaxed);
    scanned_until_ = position;
    return position;
  }

  alignas(cache_line) Atomic<std::uint64_t> word_{0};

  alignas(cache_line) const PositionSlots& slots_;
  Atomic<std::uint64_t> near_limit_{0};  // gives the limit its high half, so it seldom changes

  // Under `lock_`: every position from the limit up to here has room.
  alignas(cache_line) std::uint64_t scanned_until_ = 0;
  Lock lock_;
};

}  // namespace penstock::detail
