// StubPromise: the producer's end of a stub. It builds the tree of nodes for a result's type.
//
// Threads     Any thread may set a stage. Moving or destroying the promise needs those calls to
//             have returned.
// Misuse      Setting a stage twice, or anything after the value or an exception, is a
//             std::logic_error. A wrong kind, length, type or shape is a std::invalid_argument.
//             Neither changes anything.
// Lifetime    If the promise is destroyed before the value is set, the stub fails with Abandoned.
#pragma once

#include <exception>
#include <stdexcept>

#include "ops/stub/node.hpp"

namespace penstock::ops {

class Abandoned : public std::runtime_error {
 public:
  Abandoned() : std::runtime_error("the stub's producer went away without setting its value") {}
};

class StubPromise {
 public:
  explicit StubPromise(ResultType type) : type_(std::move(type)), root_(StubNode::make(type_)) {}
  StubPromise(StubPromise&&) noexcept = default;
  StubPromise& operator=(StubPromise&& other) noexcept;
  ~StubPromise();

  Stub stub() const {
    (void)root();  // throws if the promise was moved from
    return root_;
  }

  void set_description(Description description);

  /// Sets the description too, if there is none yet.
  void set_value(Value value);

  void set_exception(const std::exception_ptr& error);

 private:
  StubNode& root() const;
  std::unique_lock<std::mutex> lock_unsettled() const;
  void take_checked(Description&& description);

  ResultType type_;
  std::shared_ptr<StubNode> root_;
};

/// A stub that already has this value.
Stub settled_stub(Value value);

}  // namespace penstock::ops
