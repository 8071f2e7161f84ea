// What HostBackend promises beyond the conformance suite.
#include <penstock/data_queue.hpp>

#include "data_queue/pattern.hpp"
#include "support/allocations.hpp"
#include "support/check.hpp"

namespace penstock::test {
namespace {

TEST_CASE("the host copies nothing after staging, and releases borrowed memory at once") {
  DataQueue<int> queue(2);
  auto slot = queue.reserve({64});
  const std::byte* const staged = slot->host(0).data();
  REQUIRE(slot->commit(0) == Status::ok);
  CHECK(queue.pop()->device(0).data() == staged);
  bool released = false;
  REQUIRE(queue.push_borrowed(0, {pattern(1, 8)}, [&] { released = true; }) == Status::ok);
  CHECK(released);
}

TEST_CASE("a slot is written on the host or on the device, as it was reserved") {
  DataQueue<int> queue(1);
  CHECK_THROWS_WITH(queue.reserve({8})->device(0), ContainsSubstring("reserve_on"));
  auto slot = queue.reserve_on({}, {3, 8});
  CHECK_THROWS_WITH(slot->host(0), ContainsSubstring("no host memory"));
  CHECK(queue.reserve_on({}, {}, std::chrono::seconds(0)).status() == Status::timeout);
  fill(slot->device(1), 4);
  REQUIRE(slot->commit(0) == Status::ok);
  CHECK(holds(queue.pop()->device(1), 4));
  CHECK(queue.reserve({8})->host(0).size() == 8);
}

#ifdef __cpp_lib_mdspan
TEST_CASE("a column is a row-major mdspan of any shape that covers it") {
  DataQueue<int> queue(1);
  auto slot = queue.reserve({6 * sizeof(float), 0});
  const auto matrix = slot->host<float>(0, 2, 3);
  matrix[1, 0] = 5;
  CHECK(slot->host<float>(0)[3] == 5);
  CHECK(slot->host<float>(1, 0, 3).extent(1) == 3);
  CHECK_THROWS_WITH(slot->host<float>(0, 2, 4),
                    ContainsSubstring("6 elements does not have the shape 2 x 4"));
  CHECK_THROWS_AS(slot->host<float>(0, 2), std::invalid_argument);
  CHECK_THROWS_AS(slot->host<float>(0, -2, -3), std::invalid_argument);
  CHECK_THROWS_AS(slot->host<float>(0, 0, 6), std::invalid_argument);
  CHECK_THROWS_AS(slot->host<float>(1, SIZE_MAX / 2 + 1, 2), std::invalid_argument);
  REQUIRE(slot->commit(0) == Status::ok);
  const auto batch = queue.pop();
  CHECK((batch->device<const float>(0, 3, 1, 2)[1, 0, 1] == 5));
}
#endif

TEST_CASE("a batch too large for the host is refused, and the queue goes on") {
  DataQueue<int> queue(1);
  CHECK_THROWS_AS(queue.reserve({std::size_t{1} << 46U}), std::length_error);
  CHECK(queue.push(0, {pattern(0, 8)}) == Status::ok);
}

TEST_CASE("a steady stream of varying batches allocates nothing") {
  DataQueue<int> queue(3);
  const auto lap = [&] {
    const std::size_t before = allocations();
    for (std::size_t i = 0; i < 100; ++i) {
      while (!queue.full()) (void)queue.reserve({i * 7919 % 3000, 16})->commit(0);
      (void)queue.pop();
    }
    return allocations() - before;
  };
  CHECK(lap() > 0);
  CHECK(lap() == 0);
}

}  // namespace
}  // namespace penstock::test
