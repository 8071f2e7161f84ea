#include "ops/core/tensor.hpp"

#include <algorithm>
#include <numeric>

#include "ops/core/digest.hpp"
#include "ops/image/normalize.hpp"
#include "support/check.hpp"

namespace penstock::ops {
namespace {

TEST_CASE("a Tensor knows its type and shape, and refuses others") {
  const Tensor tensor(DataType::int16, {2, 3});
  CHECK(tensor.bytes().size() == 12);
  CHECK(to_string(tensor.spec()) == "int16[2, 3]");
  CHECK_THROWS_AS(tensor.values<float>(), std::invalid_argument);
  CHECK(Tensor::scalar(2.5).values<double>()[0] == 2.5);
  CHECK_THROWS_AS(Shape({-1}), std::invalid_argument);
  CHECK_THROWS_AS(Shape({1, 1, 1, 1, 1, 1, 1}), std::invalid_argument);
  CHECK_THROWS_AS(Shape({INT64_MAX, 4}), std::length_error);
}

TEST_CASE("a Tensor is a row-major mdspan of its own rank") {
  Tensor tensor(DataType::int16, {2, 3});
  tensor.mutable_mdspan<std::int16_t, 2>()[1, 0] = 9;
  CHECK(tensor.values<std::int16_t>()[3] == 9);
  CHECK(tensor.mdspan<std::int16_t, 2>().extent(1) == 3);
  CHECK(Tensor::scalar(2.5).mdspan<double, 0>()[] == 2.5);
  CHECK_THROWS_WITH((tensor.mdspan<std::int16_t, 3>()), test::ContainsSubstring("with 3 axes"));
  CHECK_THROWS_AS((tensor.mdspan<float, 2>()), std::invalid_argument);
}

TEST_CASE("a Tensor that was moved from is empty") {
  const std::array<std::byte, 100> bytes{};
  Tensor owner(DataType::int16, {100});
  Tensor view({DataType::uint8, {100}}, bytes.data());
  Tensor taker = std::move(owner);
  taker = std::move(view);
  for (const Tensor* const moved : {&owner, &view}) {  // NOLINT(bugprone-use-after-move)
    CHECK(to_string(moved->spec()) == "uint8[0]");
    CHECK((moved->bytes().empty() && moved->values<std::uint8_t>().empty() && !moved->is_view()));
  }
  CHECK(taker.bytes().data() == bytes.data());
}

TEST_CASE("changing a view leaves the original alone") {
  const std::vector<std::byte> original(GENERATE(as<std::size_t>(), 4, 400), std::byte{1});
  Tensor view({DataType::uint8, {std::ssize(original)}}, original.data());
  CHECK(view.bytes().data() == original.data());
  view.mutable_values<std::uint8_t>()[0] = 2;
  CHECK(original[0] == std::byte{1});
  CHECK(view.clone().values<std::uint8_t>()[0] == 2);
  CHECK(view.values<std::uint8_t>().back() == 1);
}

TEST_CASE("normalize gives exactly pixel / 255, channels first") {
  const auto channels = GENERATE(as<std::size_t>(), 1, 2, 3, 4);
  constexpr std::size_t pixels = std::size_t{17} * 31;
  Tensor image(DataType::uint8, {17, 31, static_cast<std::int64_t>(channels)});
  const auto in = image.mutable_values<std::uint8_t>();
  std::iota(in.begin(), in.end(), std::uint8_t{0});
  std::vector<float> expected(in.size());
  for (std::size_t i = 0; i < in.size(); ++i)
    expected[i % channels * pixels + i / channels] = static_cast<float>(in[i]) / 255.0F;
  std::vector<float> out(in.size());
  Normalizer()(image, reinterpret_cast<std::byte*>(out.data()));
  CHECK(out == expected);
  CHECK(Normalizer().result_for(image.spec()).shape ==
        Shape{static_cast<std::int64_t>(channels), 17, 31});
  CHECK_THROWS_AS(Normalizer().result_for({DataType::int64, {2, 2}}), std::invalid_argument);
}

TEST_CASE("a Digest sees every byte and its column, but not where batches end") {
  const auto digest = [](std::initializer_list<std::pair<std::size_t, std::string_view>> parts) {
    Digest sum;
    for (const auto& [column, text] : parts)
      sum.add(column, std::as_bytes(std::span(text)), text.size());
    return sum.hex();
  };
  CHECK(digest({{0, "ab"}, {1, "x"}, {0, "c"}}) == digest({{0, "abc"}, {1, "x"}}));
  CHECK(digest({{0, "ab"}, {1, "cx"}}) != digest({{0, "abc"}, {1, "x"}}));
  CHECK(digest({{0, "abc"}}) != digest({{0, "acb"}}));
}

}  // namespace
}  // namespace penstock::ops
