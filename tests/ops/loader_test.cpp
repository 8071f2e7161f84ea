// The running Loader, on a source of one's own.
#include "ops/loader/loader.hpp"

#include "ops/numbers.hpp"
#include "ops/sampling/samplers.hpp"
#include "ops/sources/generated_source.hpp"
#include "support/check.hpp"

namespace penstock::ops {
namespace {

Values rest_of_epoch(Loader& loader) {
  Values values;
  while (const auto batch = loader.next())
    values.append_range(batch->columns[0].values<std::int64_t>());
  return values;
}

TEST_CASE("rows without images load in a build with or without the image libraries") {
  Loader loader(DataSet::of_rows(Numbers(3)), {.shuffle = false});
  CHECK(rest_of_epoch(loader) == Values{0, 1, 2});
}

TEST_CASE("a Loader goes on from its state, and from any place") {
  const auto negate = [](TensorRow& row, Random&) {
    row[0] = Tensor::scalar(-row[0].values<std::int64_t>()[0]);
  };
  const LoaderOptions options{
      .batch = {.size = 4},
      .sampler = random_subset(std::vector<std::uint64_t>{9, 8, 7, 6, 5, 4}),
      .transforms = {{negate}},
      .run = {.epochs = 2}};
  Loader loader(DataSet{Numbers(10)}, options);
  const Values first = rest_of_epoch(loader);
  CHECK(std::ranges::is_permutation(first, Values{-9, -8, -7, -6, -5, -4}));
  REQUIRE(loader.next());
  CHECK(loader.place() == Progress{1, 4, 1});

  Loader resumed(DataSet{Numbers(10)}, options);
  resumed.seek(loader.state());
  CHECK(rest_of_epoch(resumed) == rest_of_epoch(loader));
  CHECK(loader.next().status() == Status::closed);
  loader.seek(Progress{});
  CHECK(rest_of_epoch(loader) == first);

  Loader unsampled(DataSet{Numbers(10)}, {.batch = {.size = 4}});
  CHECK_THROWS_WITH(unsampled.seek(loader.state()), test::ContainsSubstring("order was 6 rows"));
}

TEST_CASE("a batch's columns have names, and outlive their Loader") {
  const auto batch = Loader(DataSet{GeneratedSource(5, {8, 8, 3})}, {.shuffle = false}).next();
  CHECK((*batch)["image"].shape() == Shape{5, 8, 8, 3});
  CHECK(std::ranges::equal((*batch)["label"].values<std::int64_t>(), Values{0, 1, 2, 3, 4}));
  CHECK_THROWS_AS((*batch)["mask"], std::out_of_range);
}

}  // namespace
}  // namespace penstock::ops
