#include "ops/sampling/sampler.hpp"

#include <algorithm>
#include <map>
#include <numeric>

#include "support/check.hpp"

namespace penstock::ops {
namespace {

using Ids = std::vector<std::uint64_t>;

Ids epoch_of(const Sampler& sampler, std::uint64_t epoch) {
  Ids ids(sampler.size());
  sampler.sample(epoch, 0, ids);
  return ids;
}

TEST_CASE("a shuffle has every row once, and can jump to any position") {
  const auto rows = GENERATE(as<std::uint64_t>(), 0, 1, 2, 3, 16, 17, 1000, 4097, 60'000);
  const RandomSampler sampler(rows, 5);
  Ids ids = epoch_of(sampler, 3);
  for (std::uint64_t position = 0; position < rows; position += 1 + rows / 20)
    CHECK(sampler.at(3, position) == ids[position]);
  CHECK_THROWS_AS(sampler.at(3, rows), std::out_of_range);
  std::ranges::sort(ids);
  CHECK(ids == epoch_of(SequentialSampler(rows), 0));
}

TEST_CASE("a shuffle depends on its seed and epoch, and on nothing else") {
  CHECK(epoch_of(RandomSampler(10, 0), 0) == Ids{1, 0, 8, 4, 7, 6, 3, 9, 2, 5});
  CHECK(RandomSampler(UINT64_MAX, 7).at(9, UINT64_MAX - 1) == 0xF67B6C64FC646152U);
  CHECK(epoch_of(RandomSampler(100, 0), 1) != epoch_of(RandomSampler(100, 0), 0));
  CHECK(epoch_of(RandomSampler(100, 0), 1) != epoch_of(RandomSampler(100, 1), 0));
}

double chi_squared(const std::map<Ids, double>& counts, double expected) {
  double sum = 0;
  for (const auto& entry : counts)
    sum += (entry.second - expected) * (entry.second - expected) / expected;
  return sum;
}

TEST_CASE("every order of a small set is as likely as any other") {
  std::map<Ids, double> counts;
  for (std::uint64_t epoch = 0; epoch < 12'000; ++epoch)
    ++counts[epoch_of(RandomSampler(5), epoch)];
  CHECK(counts.size() == 120);
  CHECK(chi_squared(counts, 100) < 173);  // 119 degrees of freedom, p = 0.001
}

TEST_CASE("a row of a large set says nothing about the next") {
  const Ids ids = epoch_of(RandomSampler(100'000), 0);
  std::map<Ids, double> by_tenth;
  std::map<Ids, double> by_last_digit;
  for (std::size_t i = 0; i < ids.size(); i += 2) {
    ++by_tenth[{ids[i] / 10'000, ids[i + 1] / 10'000}];
    ++by_last_digit[{ids[i] % 10, ids[i + 1] % 10}];
  }
  CHECK(chi_squared(by_tenth, 500) < 149);  // 99 degrees of freedom, p = 0.001
  CHECK(chi_squared(by_last_digit, 500) < 149);
}

}  // namespace
}  // namespace penstock::ops
