// Op: a named step of a pipeline. Shared: how a step keeps the one before it.
#pragma once

#include <concepts>
#include <memory>
#include <stdexcept>
#include <string_view>
#include <utility>

namespace penstock::ops {

class Op {
 public:
  virtual ~Op() = default;
  virtual std::string_view name() const = 0;
};

/// A part of a pipeline, given as a value or as a std::shared_ptr. Never null.
template <class Base>
class Shared {
 public:
  template <std::derived_from<Base> Derived>
  Shared(Derived part) : part_(std::make_shared<Derived>(std::move(part))) {}

  template <std::derived_from<Base> Derived>
  Shared(std::shared_ptr<Derived> part) : part_(std::move(part)) {
    if (!part_) throw std::invalid_argument("a part of a pipeline is null");
  }

  const Base& operator*() const noexcept { return *part_; }
  const Base* operator->() const noexcept { return part_.get(); }

 private:
  std::shared_ptr<const Base> part_;
};

}  // namespace penstock::ops
