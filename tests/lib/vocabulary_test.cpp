// Status, Result and Wait.
#include <expected>
#include <format>
#include <limits>
#include <memory>
#include <penstock/penstock.hpp>

#include "support/check.hpp"
#include "support/items.hpp"

namespace penstock::test {
namespace {

TEST_CASE("a Result holds a value exactly when its status is ok") {
  Result<std::string> full(std::in_place, "text");
  const Result<std::string> none(Status::timeout);
  CHECK(full.status() == Status::ok);
  CHECK(full.value() == "text");
  CHECK(full->size() == 4);
  CHECK_FALSE(none);
  CHECK(none.status() == Status::timeout);
  CHECK(none.value_or("other") == "other");
  CHECK_THROWS_AS(none.value(), std::bad_optional_access);
  CHECK_FALSE(Result<int>(Status::ok).has_value());

  const Result<std::string> copy = full;
  full = none;
  CHECK(*copy == "text");
  CHECK(full.status() == Status::timeout);
  STATIC_CHECK_FALSE(std::is_copy_constructible_v<Result<std::unique_ptr<int>>>);
}

TEST_CASE("a Result can be assigned though its value cannot, and survives a move that throws") {
  Census census;
  {
    Result<Item> result(std::in_place, census, 1);
    result = Result<Item>(std::in_place, census, 2);
    CHECK(result->value() == 2);
    census.fuse = 1;
    CHECK_THROWS_AS(result = Result<Item>(std::in_place, census, 3), Boom);
    CHECK_FALSE(result);
  }
  CHECK(census.alive == 0);
}

TEST_CASE("a Result converts to and from std::expected") {
  using Owned = std::expected<std::unique_ptr<int>, Status>;
  Queue<std::unique_ptr<int>> queue(1);
  REQUIRE(queue.push(std::make_unique<int>(7)) == Status::ok);
  Owned full = queue.try_pop();
  Owned none = queue.try_pop();
  CHECK(**full == 7);
  CHECK(none.error() == Status::empty);

  const Result<std::unique_ptr<int>> back = std::move(full);
  CHECK(**back == 7);
  CHECK(Result<int>(std::expected<int, Status>(std::unexpect, Status::closed)).status() ==
        Status::closed);
  CHECK_FALSE(Result<int>(std::expected<int, Status>(std::unexpect, Status::ok)).has_value());

  const Result<bool> no(std::in_place, false);
  const std::expected<bool, Status> copy = no;
  CHECK(copy == false);
}

TEST_CASE("a Result's chained calls run only on a value, and otherwise keep the status") {
  const Result<int> two(std::in_place, 2);
  const Result<int> none = Queue<int>(1).pop(0s);
  const auto spell = [](int number) { return std::to_string(number); };
  CHECK(two.transform(spell).value() == "2");
  CHECK(none.transform(spell).status() == Status::timeout);

  int sum = 0;
  const auto add = [&](int number) { sum += number; };
  CHECK(two.transform(add) == Status::ok);
  CHECK(none.transform(add) == Status::timeout);
  CHECK(sum == 2);

  Queue<int> next(1);
  const auto pass_on = [&](int number) { return next.try_push(number); };
  CHECK(none.and_then(pass_on) == Status::timeout);
  CHECK(two.and_then(pass_on) == Status::ok);
  CHECK(two.and_then(pass_on) == Status::full);
  const auto expect = [](int number) { return std::expected<long, Status>(number); };
  CHECK(two.and_then(expect) == 2);
  CHECK(none.and_then(expect).error() == Status::timeout);

  const auto take_next = [&] { return next.try_pop(); };
  CHECK(two.or_else(take_next).value() == 2);
  CHECK(next.size() == 1);
  CHECK(none.or_else(take_next).value() == 2);
  CHECK(none.or_else([](Status why) { return why; }).status() == Status::timeout);
  CHECK(none.value_or({}) == 0);

  using Owned = std::unique_ptr<int>;
  const auto same = [](Owned owned) { return owned; };
  CHECK(*Result<Owned>(std::in_place, new int(3)).transform(same).value_or(nullptr) == 3);
}

TEST_CASE("a Status and a Stats can be formatted") {
  CHECK(std::format("{}|{:>6}", Status::end_of_epoch, Status::ok) == "end_of_epoch|    ok");
  CHECK(std::format("{}", Stats{12, 10, 0ms, 1250us}) ==
        "12 in, 10 out, pushes blocked 0.000 ms, pops blocked 1.250 ms");
}

TEST_CASE("every Status has its name") {
  CHECK(to_string(Status::ok) == "ok");
  CHECK(to_string(Status::end_of_epoch) == "end_of_epoch");
}

TEST_CASE("a Wait takes any duration without overflow, and never rounds down") {
  using Clock = Wait::Clock;
  const Clock::time_point now = Clock::now();
  CHECK(Wait(std::chrono::hours::max()).deadline(now) == Clock::time_point::max());
  CHECK(Wait(std::chrono::nanoseconds::max()).deadline(now) == Clock::time_point::max());
  CHECK(Wait(Clock::time_point::max()).deadline(now) == Clock::time_point::max());
  CHECK(
      Wait(std::chrono::duration<double>(std::numeric_limits<double>::infinity())).deadline(now) ==
      Clock::time_point::max());
  CHECK(Wait(std::chrono::hours::min()).deadline(now) <= now);
  CHECK(Wait(Clock::time_point::min()).deadline(now) <= now);
  CHECK(Wait(std::chrono::duration<double, std::pico>(1)).deadline(now) > now);
  CHECK(Wait(24h).deadline(now) - (now + 24h) >= 0ns);
  CHECK(Wait(24h).deadline(now) - (now + 24h) < 1us);
  CHECK(Wait(now + 1s).deadline(now + 1h) >= now + 1s);
}

TEST_CASE("a Wait knows the steady clock alone") {
  STATIC_CHECK(Wait::Clock::is_steady);
  STATIC_CHECK_FALSE(std::is_constructible_v<Wait, std::chrono::system_clock::time_point>);
}

}  // namespace
}  // namespace penstock::test
