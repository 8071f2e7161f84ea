// What can be known of a result, from least to most: its ResultType, its Description, its Value.
//
// All three are plain values, and nest as the result does. Copies of a Value share its tensors.
#pragma once

#include <array>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "ops/core/tensor.hpp"

namespace penstock::ops {

enum class Kind : std::uint8_t { none, tensor, sequence };

/// What is known before any work is done.
struct ResultType {
  static ResultType any() { return {}; }
  static ResultType none() { return {Kind::none}; }
  static ResultType tensor() { return {Kind::tensor}; }
  static ResultType sequence_of_unknown_length() { return {Kind::sequence}; }
  static ResultType sequence(std::vector<ResultType> elements) {
    return {Kind::sequence, std::move(elements)};
  }

  std::optional<Kind> kind = std::nullopt;
  std::optional<std::vector<ResultType>> elements = std::nullopt;
};

/// A shape in which sizes may be `unknown`.
class PartialShape {
 public:
  static constexpr std::int64_t unknown = -1;

  PartialShape() noexcept = default;
  PartialShape(const Shape& shape) noexcept;

  /// Throws as Shape's constructor does.
  explicit PartialShape(std::span<const std::int64_t> sizes);
  PartialShape(std::initializer_list<std::int64_t> sizes)
      : PartialShape(std::span(sizes.begin(), sizes.size())) {}

  std::span<const std::int64_t> sizes() const noexcept { return {sizes_.data(), rank_}; }
  bool is_known() const noexcept;
  bool admits(const Shape& shape) const noexcept;
  bool operator==(const PartialShape&) const = default;

 private:
  std::array<std::int64_t, Shape::max_rank> sizes_{};
  std::uint8_t rank_ = 0;
};

/// The first stage. The default describes Kind::none. Only a sequence's description allocates.
struct Description {
  static Description tensor(DataType type, const PartialShape& shape) {
    return {Kind::tensor, type, shape};
  }
  static Description sequence(std::vector<Description> elements) {
    return {Kind::sequence, {}, {}, std::move(elements)};
  }

  bool operator==(const Description&) const = default;

  Kind kind = Kind::none;
  DataType type = DataType::uint8;
  PartialShape shape = {};
  std::vector<Description> elements = {};
};

/// The second stage. By default it is none.
class Value {
 public:
  Value() noexcept = default;
  Value(Tensor tensor) : Value(std::make_shared<const Tensor>(std::move(tensor))) {}

  /// Throws if `tensor` is null.
  Value(std::shared_ptr<const Tensor> tensor);

  static Value sequence(std::vector<Value> elements);

  Kind kind() const noexcept { return kind_; }

  /// Throws std::invalid_argument unless the value is a tensor.
  const Tensor& tensor() const;

  /// Null for a tensor in host memory, and for the other kinds.
  DeviceMemory* device() const noexcept { return tensor_ ? tensor_->device() : nullptr; }

  /// Empty unless it is a sequence.
  const std::vector<Value>& elements() const noexcept { return elements_; }

 private:
  Kind kind_ = Kind::none;
  std::shared_ptr<const Tensor> tensor_;
  std::vector<Value> elements_;
};

Description describe(const Value& value);

/// The most exact type that admits the description.
ResultType type_of(const Description& description);

bool admits(const ResultType& type, const Description& description) noexcept;
bool admits(const Description& description, const Value& value);

/// Such as "(tensor, (...), any)" and "(float32[?, 3], none)".
std::string to_string(const ResultType& type);
std::string to_string(const Description& description);

}  // namespace penstock::ops
