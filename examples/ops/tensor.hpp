// Tensor: a type, a shape and dense row-major bytes. TensorRow: one tensor for each column.
//
// A tensor owns its bytes, or is a view of bytes that outlive it. It is move-only, so that no
// copy is made by accident. One that was moved from is uint8[0]. One thread changes it at a time.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <exception>
#include <initializer_list>
#include <mdspan>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

namespace penstock::ops {

enum class DataType : std::uint8_t { uint8, int8, int16, int32, int64, float32, float64 };

constexpr std::size_t size_of(DataType type) noexcept {
  constexpr std::array<std::uint8_t, 7> sizes{1, 1, 2, 4, 8, 4, 8};
  return sizes[std::to_underlying(type)];
}

std::string_view to_string(DataType type) noexcept;

template <class T>
constexpr DataType data_type_of() noexcept {
  if constexpr (std::is_same_v<T, std::uint8_t>) {
    return DataType::uint8;
  } else if constexpr (std::is_same_v<T, float> || std::is_same_v<T, double>) {
    return sizeof(T) == 4 ? DataType::float32 : DataType::float64;
  } else {
    static_assert(std::is_integral_v<T> && std::is_signed_v<T>,
                  "a tensor holds uint8, a signed integer, float or double");
    return sizeof(T) == 1   ? DataType::int8
           : sizeof(T) == 2 ? DataType::int16
           : sizeof(T) == 4 ? DataType::int32
                            : DataType::int64;
  }
}

class Shape {
 public:
  static constexpr std::size_t max_rank = 6;

  /// A scalar's.
  Shape() noexcept = default;

  /// Throws std::invalid_argument for a negative size or too many, and std::length_error for more
  /// elements than any memory holds.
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

  /// With a new first axis.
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

  /// The same, and it keeps their owner alive.
  Tensor(const TensorSpec& spec, const std::byte* bytes, std::shared_ptr<const void> owner) noexcept
      : spec_(spec), view_(bytes), owner_(std::move(owner)) {}

  Tensor(Tensor&& other) noexcept
      : spec_(std::exchange(other.spec_, {DataType::uint8, Shape::empty()})),
        view_(std::exchange(other.view_, nullptr)),
        owner_(std::move(other.owner_)),
        large_(std::move(other.large_)),
        small_(other.small_) {}
  Tensor& operator=(Tensor&& other) noexcept {
    spec_ = std::exchange(other.spec_, {DataType::uint8, Shape::empty()});
    view_ = std::exchange(other.view_, nullptr);
    owner_ = std::exchange(other.owner_, nullptr);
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

  const TensorSpec& spec() const noexcept { return spec_; }
  DataType type() const noexcept { return spec_.type; }
  const Shape& shape() const noexcept { return spec_.shape; }
  bool is_view() const noexcept { return view_ != nullptr; }

  std::span<const std::byte> bytes() const noexcept {
    return {view_ != nullptr ? view_ : large_ ? large_.get() : small_.data(), spec_.bytes()};
  }

  /// A view first becomes a copy.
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

  /// The same, indexed as image[y, x, channel]. Also throws unless it has `rank` axes.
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
  std::unique_ptr<std::byte[]> large_;
  alignas(8) std::array<std::byte, 8> small_{};
};

/// Without columns it was dropped or, if it has an error, could not be loaded.
struct TensorRow : std::vector<Tensor> {
  std::uint64_t id = 0;  ///< in its source

  /// Tells apart the times that an epoch has this id. It is 0 if its sampler never repeats one.
  std::uint64_t occurrence = 0;
  std::exception_ptr error;
};

}  // namespace penstock::ops
