#include "ops/stub/promise.hpp"

#include <utility>

namespace penstock::ops {

StubPromise& StubPromise::operator=(StubPromise&& other) noexcept {
  StubPromise old(std::move(other));
  std::swap(type_, old.type_);
  std::swap(root_, old.root_);
  return *this;
}

StubPromise::~StubPromise() {
  if (root_ && !root_->is_settled()) root_->take(std::make_exception_ptr(Abandoned()));
}

StubNode& StubPromise::root() const {
  if (!root_) throw std::logic_error("this StubPromise was moved from");
  return *root_;
}

std::unique_lock<std::mutex> StubPromise::lock_unsettled() const {
  std::unique_lock lock(root().setting_);
  if (root_->is_settled()) throw std::logic_error("the stub already has its value or an exception");
  return lock;
}

void StubPromise::take_checked(Description&& description) {
  if (!admits(type_, description)) {
    throw std::invalid_argument("the result should be " + to_string(type_) + ", but is " +
                                to_string(description));
  }
  root_->take(std::move(description));
}

void StubPromise::set_description(Description description) {
  const auto lock = lock_unsettled();
  if (root_->is_described()) throw std::logic_error("the stub already has its description");
  take_checked(std::move(description));
}

void StubPromise::set_value(Value value) {
  const auto lock = lock_unsettled();
  if (!root_->is_described()) {
    take_checked(describe(value));
  } else if (!admits(root_->description_, value)) {
    throw std::invalid_argument("the result was described as " + to_string(root_->description_) +
                                ", but its value is " + to_string(describe(value)));
  }
  root_->take(std::move(value));
}

void StubPromise::set_exception(const std::exception_ptr& error) {
  if (!error) throw std::invalid_argument("set_exception() needs an exception");
  const auto lock = lock_unsettled();
  root_->take(error);
}

Stub settled_stub(Value value) {
  StubPromise promise(type_of(describe(value)));
  promise.set_value(std::move(value));
  return promise.stub();
}

}  // namespace penstock::ops
