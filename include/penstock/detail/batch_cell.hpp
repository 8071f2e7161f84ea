// One pooled cell of a DataQueue: its memory, its columns, and what travels beside them.
#pragma once

#include <algorithm>
#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <type_traits>
#include <utility>
#include <vector>

#include "../backend.hpp"
#include "storage.hpp"
#include "system.hpp"

namespace penstock::detail {

// A callable that runs once. It may be move-only, and its memory is kept for the next.
class OneShot {
 public:
  OneShot() noexcept = default;
  OneShot(const OneShot&) = delete;
  OneShot& operator=(const OneShot&) = delete;
  ~OneShot() { discard(); }

  template <class Held>
  void make_room() {
    if (sizeof(Held) > size_ || alignof(Held) > alignment_) {
      const std::size_t size = std::max(size_, sizeof(Held));
      const std::size_t alignment = std::max(alignment_, alignof(Held));
      storage_ = Storage(size, 1, alignment);
      size_ = size;
      alignment_ = alignment;
    }
  }

  /// After make_room().
  template <class F>
  void hold(F&& function) {
    using Held = std::decay_t<F>;
    std::construct_at(storage_.as<Held>(), std::forward<F>(function));
    finish_.store(&finish<Held>, relaxed);
  }

  bool is_pending() const noexcept { return finish_.load(relaxed) != nullptr; }
  void run() { end(Invoke::yes); }
  void discard() noexcept { end(Invoke::no); }

 private:
  enum class Invoke { no, yes };

  template <class Held>
  static void finish(void* held, Invoke invoke) {
    const std::unique_ptr<Held, decltype([](Held* self) { std::destroy_at(self); })> owner(
        static_cast<Held*>(held));
    if (invoke == Invoke::yes) (void)std::invoke(std::move(*owner));
  }

  void end(Invoke invoke) {
    if (!is_pending()) return;
    if (const auto finish = finish_.exchange(nullptr, relaxed)) finish(storage_.as<void>(), invoke);
  }

  Storage storage_;
  std::size_t size_ = 0;
  std::size_t alignment_ = alignof(std::max_align_t);
  Atomic<void (*)(void*, Invoke)> finish_{nullptr};
};

/// The bytes that these columns take with their padding. Throws std::length_error.
template <class Sizes, class SizeOf>
std::size_t padded_total(const Sizes& columns, SizeOf size_of) {
  std::size_t total = 0;
  for (const auto& column : columns) {
    total =
        checked_product(total + round_up(checked_product(size_of(column), 1), column_alignment), 1);
  }
  return total;
}

template <class T, class Backend>
struct BatchCell {
  struct Column {
    std::size_t offset;
    std::size_t bytes;
  };

  enum class State {
    reserved,
    committed,
    orphaned,  // reserved before a reset() or the queue's end
  };

  template <class Sizes, class SizeOf>
  void lay_out(const Sizes& sizes, SizeOf size_of) {
    columns.clear();
    std::size_t offset = 0;
    for (const auto& size : sizes) {
      columns.push_back({offset, size_of(size)});
      offset += round_up(size_of(size), column_alignment);
    }
  }

  Column& column(std::size_t index) { return columns[in_range(index, columns.size(), "column")]; }

  template <class U>
  std::span<U> view(std::byte* base, std::size_t index) {
    static_assert(std::is_trivially_copyable_v<U> && alignof(U) <= column_alignment,
                  "penstock: a column holds trivially copyable elements, aligned to at most 256");
    const Column& found = column(index);
    return {static_cast<U*>(static_cast<void*>(base + found.offset)), found.bytes / sizeof(U)};
  }

  /// From the first byte to the last that is in use.
  std::size_t bytes_in_use() const noexcept {
    const auto last =
        std::find_if(columns.rbegin(), columns.rend(), [](Column one) { return one.bytes != 0; });
    return last == columns.rend() ? 0 : last->offset + last->bytes;
  }

  std::optional<typename Backend::Buffer> buffer;  // made on first use, under no lock
  std::size_t fitted = 0;                          // the bytes that the buffer has on the device
  std::vector<Column> columns;
  std::optional<T> info;
  OneShot release;  // of borrowed memory
  State state = State::reserved;
  bool is_written_on_device = false;  // from reserve_on until the next reserve
  bool broken = false;                // the buffer can no longer tell when it is idle
};

}  // namespace penstock::detail
