#include "ops/stub/result.hpp"

#include <algorithm>
#include <stdexcept>

#include "ops/core/text.hpp"

namespace penstock::ops {
namespace {

template <class From, class Convert>
auto each(const std::vector<From>& elements, Convert convert) {
  return elements | std::views::transform(convert) | std::ranges::to<std::vector>();
}

template <class Whole, class Part>
bool admits_each(const std::vector<Whole>& wanted, const std::vector<Part>& given) {
  return std::ranges::equal(wanted, given,
                            [](const Whole& one, const Part& other) { return admits(one, other); });
}

template <class Element>
std::string in_brackets(const std::vector<Element>& elements) {
  return '(' + joined(elements, [](const Element& one) { return to_string(one); }) + ')';
}

}  // namespace

PartialShape::PartialShape(const Shape& shape) noexcept
    : rank_(static_cast<std::uint8_t>(shape.rank())) {
  std::ranges::copy(shape.sizes(), sizes_.begin());
}

PartialShape::PartialShape(std::span<const std::int64_t> sizes) {
  if (sizes.size() <= Shape::max_rank) std::ranges::replace_copy(sizes, sizes_.begin(), unknown, 1);
  const Shape valid(sizes.size() <= Shape::max_rank ? std::span(sizes_).first(sizes.size())
                                                    : sizes);
  rank_ = static_cast<std::uint8_t>(valid.rank());
  std::ranges::copy(sizes, sizes_.begin());
}

bool PartialShape::is_known() const noexcept { return std::ranges::count(sizes(), unknown) == 0; }

bool PartialShape::admits(const Shape& shape) const noexcept {
  return std::ranges::equal(sizes(), shape.sizes(), [](std::int64_t wanted, std::int64_t given) {
    return wanted == unknown || wanted == given;
  });
}

Value::Value(std::shared_ptr<const Tensor> tensor)
    : kind_(Kind::tensor), tensor_(std::move(tensor)) {
  if (!tensor_) throw std::invalid_argument("a value's tensor is null");
}

Value Value::sequence(std::vector<Value> elements) {
  Value value;
  value.kind_ = Kind::sequence;
  value.elements_ = std::move(elements);
  return value;
}

const Tensor& Value::tensor() const {
  if (!tensor_)
    throw std::invalid_argument("the value is " + to_string(describe(*this)) + ", not a tensor");
  return *tensor_;
}

Description describe(const Value& value) {
  if (value.kind() == Kind::tensor)
    return Description::tensor(value.tensor().type(), value.tensor().shape());
  return {.kind = value.kind(), .elements = each(value.elements(), describe)};
}

ResultType type_of(const Description& description) {
  if (description.kind != Kind::sequence) return {description.kind};
  return ResultType::sequence(each(description.elements, type_of));
}

bool admits(const ResultType& type, const Description& description) noexcept {
  return type.kind.value_or(description.kind) == description.kind &&
         (!type.elements || admits_each(*type.elements, description.elements));
}

bool admits(const Description& description, const Value& value) {
  if (description.kind != value.kind()) return false;
  if (value.kind() != Kind::tensor) return admits_each(description.elements, value.elements());
  return description.type == value.tensor().type() &&
         description.shape.admits(value.tensor().shape());
}

std::string to_string(const ResultType& type) {
  if (!type.kind) return "any";
  if (type.kind != Kind::sequence) return type.kind == Kind::none ? "none" : "tensor";
  return type.elements ? in_brackets(*type.elements) : "(...)";
}

std::string to_string(const Description& description) {
  if (description.kind != Kind::tensor)
    return description.kind == Kind::none ? "none" : in_brackets(description.elements);
  const auto spell = [](std::int64_t size) {
    return size == PartialShape::unknown ? "?" : std::to_string(size);
  };
  return std::string(to_string(description.type)) + '[' + joined(description.shape.sizes(), spell) +
         ']';
}

}  // namespace penstock::ops
