// Tensor: a type, a shape and dense row-major bytes.
//
// A tensor owns its bytes, or is a view of bytes that outlive it. It is move-only, so that no
// copy is made by accident. One that was moved from is uint8[0]. One thread changes it at a time.
// With a device() its bytes are in a GPU's memory, and only clone() and that device may read them.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <initializer_list>
#include <mdspan>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "ops/core/data_type.hpp"
#include "ops/core/device_memory.hpp"

namespace penstock::ops {

class Shape {
 public:
  static constexpr std::size_t max_rank = 6;

  /// A scalar's shape.
  Shape() noexcept = default;

  /// Throws std::invalid_argument for a negative size or too many axes, and std::length_error for
  /// more elements than any memory holds.
  explicit Shape(std::span<const std::int64_t> sizes);
  Shape(std::initializer_list<std::int64_t> sizes)
      : Shape(std::span(sizes.begin(), sizes.size())) {}

  /// One axis of size 0.
  static Shape empty() noexcept {
    Shape shape;
    shape.rank_ = 1;
    shape.elements_ = 0;
    return shape;
  }

  std::size_t rank() const noexcept { return rank_; }
  std::size_t elements() const noexcept { return elements_; }
  std::int64_t operator[](std::size_t axis) const noexcept { return sizes_[axis]; }
  std::span<const std::int64_t> sizes() const noexcept { return {sizes_.data(), rank_}; }

  /// This shape with a new first axis of size `count`.
  Shape stacked(std::size_t count) const;

  bool operator==(const Shape&) const = default;

 private:
  std::array<std::int64_t, max_rank> sizes_{};
  std::size_t rank_ = 0;
  std::size_t elements_ = 1;
};

struct TensorSpec {
  std::size_t bytes() const noexcept { return shape.elements() * size_of(type); }
  bool operator==(const TensorSpec&) const = default;

  DataType type = DataType::uint8;
  Shape shape;
};

/// Such as "uint8[28, 28, 1]".
std::string to_string(const TensorSpec& spec);

class Tensor {
 public:
  /// Owns its bytes, which are not initialised.
  explicit Tensor(const TensorSpec& spec) : spec_(spec) { allocate(); }
  Tensor(DataType type, const Shape& shape) : Tensor(TensorSpec{type, shape}) {}

  /// A view of spec.bytes() bytes, aligned for the type.
  Tensor(const TensorSpec& spec, const std::byte* bytes) noexcept : spec_(spec), view_(bytes) {}

  /// A view that also keeps the bytes' owner alive.
  Tensor(const TensorSpec& spec, const std::byte* bytes, std::shared_ptr<const void> owner) noexcept
      : spec_(spec), view_(bytes), owner_(std::move(owner)) {}

  /// A view of a GPU's memory, which it keeps alive.
  static Tensor on_device(const TensorSpec& spec, const std::byte* bytes,
                          const std::shared_ptr<DeviceMemory>& memory) noexcept {
    Tensor tensor(spec, bytes, memory);
    tensor.device_ = memory.get();
    return tensor;
  }

  /// A copy of a string. `type` is text or binary.
  static Tensor of_string(std::string_view string, DataType type = DataType::text);

  Tensor(Tensor&& other) noexcept
      : spec_(std::exchange(other.spec_, {DataType::uint8, Shape::empty()})),
        view_(std::exchange(other.view_, nullptr)),
        owner_(std::move(other.owner_)),
        device_(std::exchange(other.device_, nullptr)),
        large_(std::move(other.large_)),
        small_(other.small_) {}
  Tensor& operator=(Tensor&& other) noexcept {
    spec_ = std::exchange(other.spec_, {DataType::uint8, Shape::empty()});
    view_ = std::exchange(other.view_, nullptr);
    owner_ = std::exchange(other.owner_, nullptr);
    device_ = std::exchange(other.device_, nullptr);
    large_ = std::exchange(other.large_, nullptr);
    small_ = other.small_;
    return *this;
  }

  template <class T>
  static Tensor scalar(T value) {
    Tensor tensor(data_type_of<T>(), {});
    std::memcpy(tensor.small_.data(), &value, sizeof value);
    return tensor;
  }

  /// A copy of these numbers, on one axis.
  template <class T>
  static Tensor of(std::span<const T> values) {
    return Tensor({data_type_of<T>(), {std::ssize(values)}}, std::as_bytes(values).data()).clone();
  }

  const TensorSpec& spec() const noexcept { return spec_; }
  DataType type() const noexcept { return spec_.type; }
  const Shape& shape() const noexcept { return spec_.shape; }
  bool is_view() const noexcept { return view_ != nullptr; }

  /// Null for a tensor in host memory.
  DeviceMemory* device() const noexcept { return device_; }

  std::span<const std::byte> bytes() const noexcept {
    return {view_ != nullptr ? view_ : large_ ? large_.get() : small_.data(), spec_.bytes()};
  }

  /// The bytes as characters.
  std::string_view chars() const noexcept {
    return {reinterpret_cast<const char*>(bytes().data()), spec_.bytes()};
  }

  /// The bytes, for writing. A view first becomes a copy on the host.
  std::span<std::byte> mutable_bytes();

  /// The elements. Throws std::invalid_argument if they are not of type T.
  template <class T>
  std::span<const T> values() const {
    require(data_type_of<T>());
    const std::size_t count = shape().elements();
    return {std::start_lifetime_as_array<T>(bytes().data(), count), count};
  }
  template <class T>
  std::span<T> mutable_values() {
    require(data_type_of<T>());
    const std::size_t count = shape().elements();
    return {std::start_lifetime_as_array<T>(mutable_bytes().data(), count), count};
  }

  /// The elements as an mdspan, such as image[y, x, channel]. Throws as values() does, and unless
  /// the tensor has `rank` axes.
  template <class T, std::size_t rank>
  std::mdspan<const T, std::dextents<std::size_t, rank>> mdspan() const {
    return {values<T>().data(), extents<rank>()};
  }
  template <class T, std::size_t rank>
  std::mdspan<T, std::dextents<std::size_t, rank>> mutable_mdspan() {
    return {mutable_values<T>().data(), extents<rank>()};
  }

  /// Turns a view into a copy.
  void own() { mutable_bytes(); }

  /// A copy on the host.
  Tensor clone() const;

 private:
  void allocate() {
    if (spec_.bytes() > small_.size())
      large_ = std::make_unique_for_overwrite<std::byte[]>(spec_.bytes());
  }
  void require(DataType wanted) const;
  void require_rank(std::size_t wanted) const;

  template <std::size_t rank>
  std::dextents<std::size_t, rank> extents() const {
    require_rank(rank);
    return std::dextents<std::size_t, rank>(shape().sizes().template first<rank>());
  }

  TensorSpec spec_;
  const std::byte* view_ = nullptr;
  std::shared_ptr<const void> owner_;
  DeviceMemory* device_ = nullptr;  // owner_, if that is a DeviceMemory
  std::unique_ptr<std::byte[]> large_;
  alignas(8) std::array<std::byte, 8> small_{};
};

}  // namespace penstock::ops
