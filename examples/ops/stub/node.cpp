#include "ops/stub/node.hpp"

#include <string>
#include <utility>

#include "ops/core/text.hpp"

namespace penstock::ops {

StubNode::Node StubNode::make(const ResultType& type) {
  if (!type.kind) return std::make_shared<AnyTypeNode>();
  if (type.kind == Kind::tensor) return std::make_shared<TensorNode>();
  if (type.kind == Kind::none) return std::make_shared<NoneTypeNode>();
  return std::make_shared<SequenceNode>(type.elements);
}

void StubNode::take(Description description) {
  grow(description);
  for (std::size_t i = 0; i < parts_.size(); ++i)
    parts_[i]->take(is_proxy() ? description : description.elements[i]);
  description_ = std::move(description);
  reach(Stage::described);
}

void StubNode::take(Value value) {
  for (std::size_t i = 0; i < parts_.size(); ++i)
    parts_[i]->take(is_proxy() ? value : value.elements()[i]);
  value_ = std::move(value);
  reach(Stage::settled);
}

void StubNode::take(const std::exception_ptr& error) {
  for (const Node& part : parts_) part->take(error);
  error_ = error;
  reach(Stage::failed);
}

void StubNode::reach(Stage stage) noexcept {
  stage_ = stage;
  if (Posts* const posts = posts_) {
    posts->front().set();
    if (stage != Stage::described) posts->back().set();
  }
}

Status StubNode::await_slowly(Stage wanted, const Wait& wait) const {
  Posts* posts = posts_;
  if (posts == nullptr) {
    auto made = std::make_unique<Posts>();
    if (posts_.compare_exchange_strong(posts, made.get())) posts = made.release();
  }
  if (stage_ < wanted) {
    const Status status = (wanted == Stage::described ? posts->front() : posts->back()).wait(wait);
    if (status != Status::ok) return status;
  }
  if (stage_ == Stage::failed) std::rethrow_exception(error_);
  return Status::ok;
}

Status TensorNode::wait_shape(const Wait& wait) const {
  const Wait whole = wait.started();
  const Status status = wait_description(whole);
  return status != Status::ok || description().shape.is_known() ? status : wait_value(whole);
}

Shape TensorNode::shape() const {
  const PartialShape& shape = description().shape;
  return shape.is_known() ? Shape(shape.sizes()) : tensor().shape();
}

SequenceNode::SequenceNode(const std::optional<std::vector<ResultType>>& elements)
    : has_length_(elements.has_value()) {
  if (!elements) return;
  parts_.reserve(elements->size());
  for (const ResultType& element : *elements) parts_.push_back(make(element));
}

void SequenceNode::grow(const Description& description) {
  if (!has_length_) parts_ = SequenceNode(type_of(description).elements).parts_;
}

Stub SequenceNode::at(std::size_t index) const {
  if (index >= size()) {
    throw std::out_of_range(formatted("there is no element {} in a sequence of {}", index, size()));
  }
  return parts_[index];
}

}  // namespace penstock::ops
