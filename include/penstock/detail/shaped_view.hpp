// A std::mdspan over a column of a DataQueue's Slot or Batch.
#pragma once

#include <concepts>
#include <cstddef>
#include <span>
#include <stdexcept>
#include <string>
#include <utility>
#include <version>

// The newest cross compilers for aarch64 and Windows lack <mdspan>.
#ifdef __cpp_lib_mdspan
#include <mdspan>

namespace penstock::detail {

/// Row-major. Throws std::invalid_argument unless the sizes cover exactly these elements.
template <class U, std::integral... Sizes>
auto shaped_view(std::span<U> elements, Sizes... sizes) {
  // Dividing cannot overflow, as a product of the sizes could.
  std::size_t left = elements.size();
  const auto divides = [&left](std::size_t size) {
    if (size == 0 || left % size != 0) return false;
    left /= size;
    return true;
  };
  const bool covers = elements.empty()
                          ? ((sizes == 0) || ...)
                          : (divides(static_cast<std::size_t>(sizes)) && ...) && left == 1;
  if (!covers || (std::cmp_less(sizes, 0) || ...)) {
    std::string shape;
    ((shape += (shape.empty() ? "" : " x ") + std::to_string(sizes)), ...);
    throw std::invalid_argument("penstock: a column of " + std::to_string(elements.size()) +
                                " elements does not have the shape " + shape);
  }
  return std::mdspan<U, std::dextents<std::size_t, sizeof...(Sizes)>>(elements.data(), sizes...);
}

}  // namespace penstock::detail

#endif
