// What the code that is compiled once needs to know of an item's type.
#pragma once

#include <cstddef>
#include <memory>
#include <type_traits>
#include <utility>

namespace penstock::detail {

struct ItemType {
  template <class T>
  static constexpr ItemType of() noexcept {
    ItemType type{sizeof(T), alignof(T)};
    if constexpr (!std::is_trivially_destructible_v<T>)
      type.destroy = [](void* item) noexcept { std::destroy_at(static_cast<T*>(item)); };
    if constexpr (std::is_nothrow_move_constructible_v<T>) {
      type.relocate = [](void* to, void* from) noexcept {
        std::construct_at(static_cast<T*>(to), std::move(*static_cast<T*>(from)));
        std::destroy_at(static_cast<T*>(from));
      };
    }
    return type;
  }

  std::size_t size;
  std::size_t alignment;
  void (*destroy)(void* item) noexcept = nullptr;             ///< null if that does nothing
  void (*relocate)(void* to, void* from) noexcept = nullptr;  ///< null if a move may throw
};

}  // namespace penstock::detail
