// Stub nodes and their promise.
#include <optional>
#include <random>

#include "ops/stub/promise.hpp"
#include "support/check.hpp"
#include "support/threads.hpp"

namespace penstock::ops {
namespace {

using namespace std::chrono_literals;
using test::ContainsSubstring;

constexpr auto unknown = PartialShape::unknown;

Description floats(const PartialShape& shape) {
  return Description::tensor(DataType::float32, shape);
}
Value float_value(const Shape& shape) { return Tensor(DataType::float32, shape); }
std::exception_ptr error() { return std::make_exception_ptr(std::domain_error("boom")); }

TEST_CASE("a tensor's type and shape need only its description") {
  StubPromise promise(ResultType::tensor());
  const Stub stub = promise.stub();
  const auto& node = as<TensorNode>(stub);
  CHECK_FALSE(stub->is_described());
  CHECK(node.wait_shape(1ms) == Status::timeout);
  test::Call shape([&] { return node.shape(); });
  test::Call value([&] { return node.tensor().shape(); });
  CHECK(shape.blocks());

  promise.set_description(floats({2, 3}));
  CHECK(shape.get() == Shape{2, 3});
  CHECK(node.type() == DataType::float32);
  CHECK(value.blocks());
  CHECK_FALSE(stub->is_settled());
  std::stop_source stop;
  stop.request_stop();
  CHECK(stub->wait_value(stop.get_token()) == Status::cancelled);

  promise.set_value(float_value({2, 3}));
  CHECK(value.get() == Shape{2, 3});
  CHECK(stub->is_settled());
}

TEST_CASE("a shape with an unknown size waits for the value") {
  StubPromise promise(ResultType::tensor());
  const Stub stub = promise.stub();
  promise.set_description(floats({unknown, 3}));
  CHECK(as<TensorNode>(stub).type() == DataType::float32);
  CHECK(as<TensorNode>(stub).wait_shape(1ms) == Status::timeout);
  promise.set_value(float_value({5, 3}));
  CHECK(as<TensorNode>(stub).shape() == Shape{5, 3});
  CHECK_THROWS_AS(floats({-2}), std::invalid_argument);
  CHECK_THROWS_AS(floats({1, 1, 1, 1, 1, 1, 1}), std::invalid_argument);
}

TEST_CASE(
    "an exception, or the producer's end, reaches both stages of every element at every wait") {
  const bool is_described = GENERATE(false, true);
  const bool goes_away = GENERATE(false, true);
  std::optional<StubPromise> promise(
      ResultType::sequence({ResultType::tensor(), ResultType::any()}));
  const Stub whole = promise->stub();
  std::vector<Stub> stubs{whole, as<SequenceNode>(whole).at(0), as<SequenceNode>(whole).at(1)};
  test::Call description([&] { return stubs[1]->wait_description(); });
  test::Call value([&, part = stubs[2]] { return part->wait_value(); });
  CHECK((description.blocks() && value.blocks()));
  if (is_described) {
    promise->set_description(Description::sequence({floats({1}), Description::sequence({{}})}));
    CHECK(description.get() == Status::ok);
    stubs.push_back(as<SequenceNode>(stubs[2]).at(0));
  }

  goes_away ? promise.reset() : promise->set_exception(error());
  const auto cause = ContainsSubstring(goes_away ? "went away" : "boom");
  if (!is_described) CHECK_THROWS_WITH(description.get(), cause);
  CHECK_THROWS_WITH(value.get(), cause);
  for (const Stub& stub : stubs) {
    CHECK((stub->is_described() && stub->is_settled()));
    CHECK_THROWS_WITH(stub->description(), cause);
    CHECK_THROWS_WITH(stub->value(), cause);
    CHECK_THROWS_WITH(stub->wait_value(0s), cause);
  }
}

TEST_CASE("assigning over a promise abandons its stub") {
  StubPromise promise(ResultType::none());
  const Stub old = promise.stub();
  promise = StubPromise(ResultType::tensor());
  CHECK_THROWS_AS(old->value(), Abandoned);
  promise.set_value(float_value({}));
  CHECK(as<TensorNode>(promise.stub()).shape() == Shape{});
}

TEST_CASE("setting a stage twice is an error, also in a race") {
  StubPromise promise(ResultType::tensor());
  std::atomic<int> descriptions = 0;
  std::atomic<int> values = 0;
  const auto race = [](std::atomic<int>& wins, const std::function<void()>& set) {
    test::together(4, [&](std::size_t) {
      try {
        set();
        ++wins;
      } catch (const std::logic_error& refusal) {
        test::expect(std::string(refusal.what()).find("already") != std::string::npos,
                     "it says why");
      }
    });
  };
  race(descriptions, [&] { promise.set_description(floats({1})); });
  race(values, [&] { promise.set_value(float_value({1})); });
  CHECK((descriptions == 1 && values == 1));
  CHECK_THROWS_AS(promise.set_exception(error()), std::logic_error);
  CHECK(promise.stub()->value().kind() == Kind::tensor);
}

TEST_CASE("a wrong kind, length, type or shape is named, and changes nothing") {
  StubPromise promise(ResultType::sequence({ResultType::tensor(), ResultType::none()}));
  const Stub first = as<SequenceNode>(promise.stub()).at(0);
  CHECK_THROWS_WITH(promise.set_description(floats({unknown, 2})),
                    "the result should be (tensor, none), but is float32[?, 2]");
  CHECK_THROWS_AS(promise.set_description(Description::sequence({floats({1})})),
                  std::invalid_argument);
  CHECK_THROWS_AS(promise.set_value(Value::sequence({float_value({1}), float_value({1})})),
                  std::invalid_argument);
  CHECK_THROWS_AS(promise.set_exception(nullptr), std::invalid_argument);
  CHECK_FALSE(first->is_described());

  promise.set_description(Description::sequence({floats({unknown, 2}), {}}));
  for (const Value& wrong :
       {float_value({1, 3}), float_value({2}), Value(Tensor(DataType::int32, {1, 2})), Value()})
    CHECK_THROWS_WITH(promise.set_value(Value::sequence({wrong, {}})),
                      ContainsSubstring("described as (float32[?, 2], none)"));
  CHECK_FALSE(first->is_settled());
  promise.set_value(Value::sequence({float_value({4, 2}), {}}));
  CHECK(as<TensorNode>(first).shape() == Shape{4, 2});
  CHECK_THROWS_AS(as<SequenceNode>(first), std::invalid_argument);
  CHECK_THROWS_AS(as<SequenceNode>(promise.stub()).at(2), std::out_of_range);
}

TEST_CASE("a sequence of unknown length, and any, take their form from the description") {
  StubPromise promise(GENERATE(ResultType::sequence_of_unknown_length(), ResultType::any()));
  const Stub stub = promise.stub();
  test::Call length([&] { return as<SequenceNode>(stub).size(); });
  CHECK(length.blocks());
  promise.set_description(Description::sequence({{}, floats({7})}));
  CHECK(length.get() == 2);
  const Stub none = as<SequenceNode>(stub).at(0);
  CHECK(as<NoneTypeNode>(none).wait_value(0s) == Status::timeout);
  CHECK(as<TensorNode>(as<SequenceNode>(stub).at(1)).shape() == Shape{7});
  promise.set_value(Value::sequence({{}, float_value({7})}));
  CHECK(none->wait_value(0s) == Status::ok);
}

Value random_value(std::mt19937& random, int depth) {
  if (depth == 0 || random() % 3 == 0)
    return random() % 4 == 0 ? Value() : float_value({static_cast<std::int64_t>(random() % 9)});
  std::vector<Value> elements(random() % 4);
  for (Value& element : elements) element = random_value(random, depth - 1);
  return Value::sequence(std::move(elements));
}

ResultType blurred(ResultType type, std::mt19937& random) {
  if (random() % 5 == 0) return ResultType::any();
  if (random() % 5 == 0) type.elements.reset();
  if (type.elements) {
    for (ResultType& element : *type.elements) element = blurred(element, random);
  }
  return type;
}

bool has_arrived(const Stub& stub, const Value& value) {
  if (!stub->is_settled() || stub->description() != describe(value)) return false;
  if (value.kind() == Kind::tensor) return &as<TensorNode>(stub).tensor() == &value.tensor();
  if (value.kind() == Kind::none) return as<NoneTypeNode>(stub).value().kind() == Kind::none;
  std::size_t index = 0;
  return std::ranges::all_of(value.elements(), [&](const Value& element) {
    return has_arrived(as<SequenceNode>(stub).at(index++), element);
  });
}

TEST_CASE(
    "any value reaches every node of any type that admits it, with or without a description") {
  std::mt19937 random(1);
  for (int trial = 0; trial < 300; ++trial) {
    const Value value = random_value(random, 4);
    StubPromise promise(blurred(type_of(describe(value)), random));
    test::Call reader([&, stub = promise.stub()] {
      return stub->wait_value() == Status::ok && has_arrived(stub, value);
    });
    if (trial % 2 == 0) promise.set_description(describe(value));
    promise.set_value(value);
    CHECK(reader.get());
  }
}

}  // namespace
}  // namespace penstock::ops
