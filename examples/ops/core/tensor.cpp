#include "ops/core/tensor.hpp"

#include <algorithm>
#include <limits>
#include <stdexcept>

#include "ops/core/text.hpp"

namespace penstock::ops {

Shape::Shape(std::span<const std::int64_t> sizes) : rank_(sizes.size()) {
  if (rank_ > max_rank) {
    throw std::invalid_argument(formatted("a tensor has at most {} axes, not {}", max_rank, rank_));
  }
  constexpr std::uint64_t most_elements = std::numeric_limits<std::size_t>::max() / 16;
  std::ranges::copy(sizes, sizes_.begin());
  for (const std::int64_t size : sizes) {
    if (size < 0)
      throw std::invalid_argument(formatted("a tensor's axis cannot have size {}", size));
    if (__builtin_mul_overflow(elements_, size, &elements_) || elements_ > most_elements)
      throw std::length_error("a tensor of this shape would not fit in any memory");
  }
}

Shape Shape::stacked(std::size_t count) const {
  std::array<std::int64_t, max_rank + 1> all{static_cast<std::int64_t>(count)};
  std::ranges::copy(sizes(), all.begin() + 1);
  return Shape(std::span(all).first(rank_ + 1));
}

std::string to_string(const TensorSpec& spec) {
  return formatted("{}{}", to_string(spec.type), spec.shape.sizes());
}

Tensor Tensor::of_string(std::string_view string, DataType type) {
  return Tensor({type, {std::ssize(string)}}, std::as_bytes(std::span(string)).data()).clone();
}

std::span<std::byte> Tensor::mutable_bytes() {
  if (is_view()) *this = clone();
  return {large_ ? large_.get() : small_.data(), spec_.bytes()};
}

Tensor Tensor::clone() const {
  Tensor copy(spec_);
  std::byte* const out = copy.mutable_bytes().data();
  if (device_ != nullptr) {
    device_->read(bytes(), out);
  } else {
    std::ranges::copy(bytes(), out);
  }
  return copy;
}

void Tensor::require(DataType wanted) const {
  if (type() != wanted) {
    throw std::invalid_argument("a tensor of " + to_string(spec_) + " was read as " +
                                std::string(to_string(wanted)));
  }
}

void Tensor::require_rank(std::size_t wanted) const {
  if (shape().rank() != wanted) {
    throw std::invalid_argument(
        formatted("a tensor of {} was read with {} axes", to_string(spec_), wanted));
  }
}

}  // namespace penstock::ops
