// The iterators that a bulk call can use while it holds a lock, since they run no code of a user's.
#pragma once

#include <iterator>
#include <memory>
#include <vector>

namespace penstock::detail {

/// The pointer that a contiguous iterator stands for. Any std::move_iterator around it is kept.
template <std::contiguous_iterator Iterator>
auto as_pointer(const Iterator& iterator) {
  return std::to_address(iterator);
}
template <std::contiguous_iterator Iterator>
auto as_pointer(const std::move_iterator<Iterator>& iterator) {
  return std::move_iterator(std::to_address(iterator.base()));
}

template <class Iterator>
concept PointerLike = requires(const Iterator& iterator) { detail::as_pointer(iterator); };

template <class Iterator, class T>
concept VectorInserter = std::same_as<Iterator, std::back_insert_iterator<std::vector<T>>>;

}  // namespace penstock::detail
