// The two-stage executor.
#include "ops/stub/executor.hpp"

#include <optional>

#include "support/check.hpp"
#include "support/threads.hpp"

namespace penstock::ops {
namespace {

using namespace std::chrono_literals;

std::int64_t number_in(const Value& value) { return value.tensor().values<std::int64_t>()[0]; }

// One more than the sum of its inputs.
Call sum_of(std::vector<Stub> inputs, const std::function<void()>& first = [] {}) {
  return {ResultType::tensor(), std::move(inputs),
          [](auto) { return Description::tensor(DataType::int64, {}); },
          [first](std::span<const Value> values) {
            first();
            std::int64_t sum = 1;
            for (const Value& value : values) sum += number_in(value);
            return Tensor::scalar(sum);
          }};
}

TEST_CASE("stubs come at once, and inferring runs ahead of computing") {
  WaitPost go;
  Executor executor;
  Stub last = executor.submit(sum_of({}, [&] { (void)go.wait(); }));
  for (int i = 0; i < 2000; ++i) last = executor.submit(sum_of({last}));
  CHECK(as<TensorNode>(last).type() == DataType::int64);
  CHECK_FALSE(last->is_settled());
  CHECK(executor.wait_idle(1ms) == Status::timeout);
  go.set();
  CHECK(executor.wait_idle() == Status::ok);
  CHECK(last->is_settled());
  CHECK(number_in(last->value()) == 2001);
}

TEST_CASE("a failure reaches what depends on it, and nothing else") {
  Call bad = sum_of({});
  const int fault = GENERATE(0, 1, 2);
  if (fault == 0) bad.infer = [](auto) -> Description { throw std::invalid_argument("infer"); };
  if (fault == 1) bad.compute = [](auto) -> Value { throw std::invalid_argument("compute"); };
  if (fault == 2) bad.compute = [](auto) { return Value(); };
  Executor executor;
  const Stub good = executor.submit(sum_of({}));
  const Stub failed = executor.submit(bad);
  const Stub after = executor.submit(sum_of({good, executor.submit(sum_of({failed}))}));
  CHECK(number_in(executor.submit(sum_of({good}))->value()) == 2);
  CHECK_THROWS_AS(after->value(), std::invalid_argument);
  CHECK_THROWS_AS(executor.submit(sum_of({nullptr})), std::invalid_argument);
}

TEST_CASE("a call without infer, or with an input from elsewhere") {
  Executor executor;
  StubPromise outside(ResultType::tensor());
  Call call = sum_of({outside.stub()});
  call.infer = nullptr;
  const Stub stub = executor.submit(sum_of({executor.submit(call)}));
  CHECK(stub->wait_description(1ms) == Status::timeout);
  outside.set_value(Tensor::scalar(std::int64_t{40}));
  CHECK(number_in(stub->value()) == 42);
}

TEST_CASE("an executor's end fails what is pending, even behind an input that never comes") {
  const StubPromise never(ResultType::tensor());
  std::optional<Executor> executor(std::in_place, 1U);
  const Stub waiting = executor->submit(sum_of({never.stub()}));
  const Stub queued = executor->submit(sum_of({}));
  CHECK(executor->submit(sum_of({}), 1ms).status() == Status::timeout);
  if (GENERATE(false, true)) {
    executor->cancel();
    CHECK(executor->wait_idle() == Status::ok);
    CHECK_THROWS_AS(executor->submit(sum_of({})), Cancelled);
  }
  executor.reset();
  CHECK_THROWS_AS(waiting->value(), Cancelled);
  CHECK_THROWS_AS(queued->value(), Cancelled);
}

TEST_CASE("a call may submit, but not wait for its own executor") {
  Executor executor;
  Stub inner;
  const Stub outer = executor.submit(sum_of({}, [&] {
    inner = executor.submit(sum_of({}));
    (void)executor.wait_idle();
  }));
  CHECK_THROWS_AS(outer->value(), std::logic_error);
  CHECK(number_in(inner->value()) == 1);
}

TEST_CASE("many threads submit chains at once") {
  Executor executor(8);
  std::vector<Stub> ends(4, settled_stub(Tensor::scalar(std::int64_t{0})));
  test::together(ends.size(), [&](std::size_t me) {
    for (int i = 0; i < 1000; ++i) ends[me] = executor.submit(sum_of({ends[me]}));
  });
  for (const Stub& end : ends) CHECK(number_in(end->value()) == 1000);
}

TEST_CASE("wait_idle waits for the calls so far, and not for later ones") {
  StubPromise first(ResultType::none());
  StubPromise later(ResultType::none());
  Executor executor;
  const auto submit = [&](const StubPromise& input) {
    return executor.submit({.inputs = {input.stub()}, .compute = [](auto) { return Value(); }});
  };
  const Stub earlier = submit(first);
  test::Call idle([&] { return executor.wait_idle(); });
  REQUIRE(idle.blocks());
  (void)submit(later);
  first.set_value({});
  CHECK(idle.get() == Status::ok);
  CHECK((earlier->is_settled() && !executor.is_idle()));
}

}  // namespace
}  // namespace penstock::ops
