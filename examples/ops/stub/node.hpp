// Stub nodes: a result that arrives in two stages, its description and then its value.
//
// Threads     Any thread may call anything. A StubPromise sets the stages.
// Waiting     wait_*() return ok once the stage is there, or timeout, or cancelled by their token.
//             The other calls wait without a limit for what they need.
// Failure     Every wait, for either stage, rethrows the producer's exception.
// Order       When a stage has reached a node, it has reached all the nodes within it.
// Lifetime    A node lives as long as its Stubs, whatever becomes of its parent or its promise.
#pragma once

#include <array>
#include <atomic>
#include <exception>
#include <memory>
#include <mutex>
#include <penstock/wait_post.hpp>
#include <stdexcept>
#include <vector>

#include "ops/stub/result.hpp"

namespace penstock::ops {

class StubNode;
using Stub = std::shared_ptr<const StubNode>;

class StubNode {
 public:
  virtual ~StubNode() { delete posts_.load(std::memory_order_relaxed); }

  /// Whether wait_description() or wait_value() would end at once, with the stage or an exception.
  bool is_described() const noexcept { return stage_ >= Stage::described; }
  bool is_settled() const noexcept { return stage_ >= Stage::settled; }

  Status wait_description(const Wait& wait = {}) const { return await(Stage::described, wait); }
  Status wait_value(const Wait& wait = {}) const { return await(Stage::settled, wait); }

  const Description& description() const {
    (void)wait_description();
    return description_;
  }
  const Value& value() const {
    (void)wait_value();
    return value_;
  }

 protected:
  using Node = std::shared_ptr<StubNode>;

  /// The factory: the tree of nodes for a type.
  static Node make(const ResultType& type);

  // Fixed at construction, or before the description is there.
  std::vector<Node> parts_;

 private:
  friend class StubPromise;

  enum class Stage : std::uint8_t { pending, described, settled, failed };

  // One for each stage. Most nodes are never waited for, so the first waiter makes them.
  using Posts = std::array<WaitPost, 2>;

  Status await(Stage wanted, const Wait& wait) const {
    const Stage stage = stage_;
    return stage >= wanted && stage != Stage::failed ? Status::ok : await_slowly(wanted, wait);
  }
  Status await_slowly(Stage wanted, const Wait& wait) const;
  void reach(Stage stage) noexcept;

  /// Makes the parts that were not known before.
  virtual void grow(const Description& /*description*/) {}

  /// Whether its one part stands for all of it, rather than for an element.
  virtual bool is_proxy() const noexcept { return false; }

  void take(Description description);
  void take(Value value);
  void take(const std::exception_ptr& error);

  // Sequentially consistent. reach() writes stage_ and reads posts_, and await_slowly() does the
  // reverse, which rules out that each misses the other.
  std::atomic<Stage> stage_{Stage::pending};
  mutable std::atomic<Posts*> posts_{nullptr};

  std::exception_ptr error_;
  Description description_;
  Value value_;
  std::mutex setting_;  // the root's mutex guards the whole tree
};

class TensorNode final : public StubNode {
 public:
  DataType type() const { return description().type; }

  /// Needs the value only if the description leaves a size unknown.
  Shape shape() const;
  Status wait_shape(const Wait& wait = {}) const;

  const Tensor& tensor() const { return value().tensor(); }
};

class SequenceNode final : public StubNode {
 public:
  explicit SequenceNode(const std::optional<std::vector<ResultType>>& elements);

  /// The elements are there at once if the type gave the length, and otherwise with the
  /// description.
  Status wait_elements(const Wait& wait = {}) const {
    return has_length_ ? Status::ok : wait_description(wait);
  }
  std::size_t size() const {
    (void)wait_elements();
    return parts_.size();
  }

  /// Throws std::out_of_range.
  Stub at(std::size_t index) const;

 private:
  void grow(const Description& description) override;

  const bool has_length_;
};

class AnyTypeNode final : public StubNode {
 public:
  /// The node of the kind that the description names.
  Stub real() const {
    (void)wait_description();
    return parts_.front();
  }

 private:
  void grow(const Description& description) override { parts_ = {make(type_of(description))}; }
  bool is_proxy() const noexcept override { return true; }
};

/// A result without a value. It signals only completion, through wait_value().
class NoneTypeNode final : public StubNode {};

/// Downcasts a stub; the reference lasts as long as the stub. Throws std::invalid_argument if the
/// node is of another class. An AnyTypeNode is waited for, and then stands for its real node.
template <std::derived_from<StubNode> Wanted>
const Wanted& as(const Stub& stub) {
  if (const auto* const node = dynamic_cast<const Wanted*>(stub.get())) return *node;
  if (const auto* const any = dynamic_cast<const AnyTypeNode*>(stub.get()))
    return as<Wanted>(any->real());
  throw std::invalid_argument("the stub is null or of another kind");
}

}  // namespace penstock::ops
