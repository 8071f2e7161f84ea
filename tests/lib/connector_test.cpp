// Connector's contract, as one thread sees it.
#include <memory>
#include <penstock/connector.hpp>
#include <ranges>

#include "support/allocations.hpp"
#include "support/check.hpp"
#include "support/items.hpp"
#include "support/threads.hpp"

namespace penstock::test {
namespace {

// What a consumer can have without waiting: items, | for end_of_epoch and . for closed.
std::string ready(Connector<char>& connector, std::size_t consumer = 0) {
  std::string seen;
  for (;;) {
    const auto item = connector.pop(consumer, 0s);
    if (item.status() == Status::timeout) return seen;
    if (item.status() == Status::closed) return seen + '.';
    seen += item ? *item : '|';
  }
}

// A producer's calls: an item, _ to skip, | to end the epoch and . to close.
void play(Connector<char>& connector, std::size_t producer, std::string_view calls) {
  for (const char call : calls) {
    if (call == '.') return connector.close(producer);
    if (call != '|') REQUIRE(connector.claim(producer, 0s));
    REQUIRE((call == '|'   ? connector.end_epoch(producer, 0s)
             : call == '_' ? connector.skip(producer, 0s)
                           : connector.push(producer, call, 0s)) == Status::ok);
  }
}

TEST_CASE("a Connector refuses misuse") {
  CHECK_THROWS_AS(Connector<int>(0, 1, 1), std::invalid_argument);
  CHECK_THROWS_AS(Connector<int>(1, 0, 1), std::invalid_argument);
  CHECK_THROWS_AS(Connector<int>(1, 1, 0), std::invalid_argument);
  CHECK_THROWS_AS(Connector<int>(2, 1, SIZE_MAX / 2 + 2), std::length_error);
  CHECK_THROWS_AS(Connector<int>(1, SIZE_MAX, 1), std::length_error);
  Connector<int> connector(2, 3, 4);
  CHECK(connector.capacity() == 8);
  CHECK_THROWS_AS(connector.push(2, 0), std::out_of_range);
  CHECK_THROWS_AS(connector.claim(2), std::out_of_range);
  CHECK_THROWS_AS(connector.close(2), std::out_of_range);
  CHECK_THROWS_AS(connector.pop(3), std::out_of_range);
  CHECK_THROWS_AS(connector.consumer(3), std::out_of_range);
  CHECK_THROWS_AS(connector.claim_at(0, 0), std::logic_error);
}

TEST_CASE("round robin gives each producer every P-th position, and exactly its capacity") {
  Connector<char> connector(3, 1, 2);
  CHECK(*connector.claim(1) == 1);
  CHECK(*connector.claim(1) == 1);
  play(connector, 1, "b_h");
  CHECK(*connector.claim(1) == 10);
  CHECK(connector.push(1, 'x', 0s) == Status::timeout);
  CHECK(connector.size() == 2);
  CHECK(ready(connector).empty());
  play(connector, 0, "ad|");
  CHECK(ready(connector) == "ab");
  play(connector, 2, "c|");
  play(connector, 1, "|");
  CHECK(ready(connector) == "cdh|");
  CHECK(*connector.claim(1) == 1);
}

TEST_CASE("items are dealt in turn, whatever was skipped, starting again in each epoch") {
  Connector<char> connector(2, 3, 8);
  play(connector, 0, "a_d|");
  play(connector, 1, "bc_|");
  play(connector, 0, "e.");
  play(connector, 1, "f.");
  CHECK(ready(connector, 2) == "c|.");
  CHECK(ready(connector, 0) == "ad|e.");
  CHECK(ready(connector, 1) == "b|f.");
  CHECK(ready(connector, 1) == ".");
  CHECK(connector.stats().items_in == 6);
  CHECK(connector.stats().items_out == 6);
}

TEST_CASE("an epoch has a marker exactly when some producer ended it") {
  Connector<char> connector(2, 1, 4, GENERATE(Deal::round_robin, Deal::on_demand));
  SECTION("none did") {
    play(connector, 0, "a.");
    CHECK_FALSE(connector.is_closed());
    play(connector, 1, ".");
    CHECK(connector.is_closed());
    CHECK(ready(connector) == "a.");
  }
  SECTION("one did, and went on alone") {
    play(connector, 0, "a.");
    CHECK(connector.push(0, 'x') == Status::closed);
    play(connector, 1, "b||c|.");
    CHECK(ready(connector) == "ab||c|.");
  }
  SECTION("one did, and closed before the other was done") {
    play(connector, 0, "a|.");
    CHECK(ready(connector) == "a");
    play(connector, 1, "b.");
    CHECK(ready(connector) == "b|.");
  }
}

TEST_CASE("on demand, positions go to whoever asks") {
  Connector<char> connector(3, 1, 1, Deal::on_demand);
  CHECK_THROWS_AS(connector.push(0, 'x'), std::logic_error);
  CHECK_THROWS_AS(connector.skip(0), std::logic_error);
  CHECK(*connector.claim(2) == 0);
  CHECK(*connector.claim(2) == 0);
  play(connector, 0, "bc");
  CHECK(connector.claim(1, 0s).status() == Status::timeout);
  CHECK_THROWS_WITH(connector.claim_at(1, 3), ContainsSubstring("not both"));
  play(connector, 2, "|");  // leaves its claim empty
  CHECK(ready(connector) == "bc");
  play(connector, 1, "________d");
  CHECK(ready(connector) == "d");
}

TEST_CASE("claim_at") {
  Connector<char> connector(2, 1, 2, Deal::on_demand);
  const auto put = [&](std::size_t producer, std::uint64_t position, char item) {
    REQUIRE(connector.claim_at(producer, position, 0s) == Status::ok);
    REQUIRE(connector.push(producer, item) == Status::ok);
  };
  put(0, 3, 'd');
  put(0, 1, 'b');

  SECTION("puts numbered items back in order, and always has room for the lowest") {
    put(0, 2, 'c');
    CHECK(connector.claim_at(0, 4, 0s) == Status::timeout);
    put(1, 0, 'a');
    CHECK(ready(connector) == "abcd");
    play(connector, 0, "|");
    play(connector, 1, "|e");  // the next epoch may use claim
    CHECK(ready(connector) == "|e");
  }
  SECTION("names a number that is claimed twice") {
    CHECK_THROWS_WITH(connector.claim_at(1, 3), ContainsSubstring("position 3 was claimed twice"));
    put(1, 0, 'a');
    CHECK(ready(connector) == "ab");
    CHECK_THROWS_WITH(connector.claim_at(1, 0), ContainsSubstring("position 0 was claimed twice"));
    CHECK_THROWS_WITH(connector.claim(1), ContainsSubstring("not both"));
  }
  SECTION("names a number that is missing at the end, and loses no item") {
    put(1, 0, 'a');
    play(connector, 0, "|");
    CHECK_THROWS_WITH(connector.end_epoch(1), ContainsSubstring("position 2 "));
    for (const char item : {'a', 'b', 'd'}) CHECK(*connector.pop(0) == item);
    CHECK_THROWS_WITH(connector.pop(0), ContainsSubstring("position 2 "));
  }
  SECTION("names a missing number that would keep a long stream from ending") {
    std::stop_source stopped;
    stopped.request_stop();
    const std::stop_source source;
    const Wait wait = GENERATE(false, true) ? Wait(source.get_token()) : Wait();
    Call other([&] { return connector.claim_at(1, 5, wait); });
    REQUIRE(other.blocks());
    CHECK(connector.claim_at(0, 4, stopped.get_token()) == Status::cancelled);
    CHECK_THROWS_WITH(connector.claim_at(0, 4, wait), ContainsSubstring("position 0 "));
    CHECK_THROWS_AS(other.get(), std::logic_error);
  }
}

TEST_CASE("a consumer's range covers one epoch, says why it ended, and never pops ahead") {
  STATIC_CHECK(std::ranges::input_range<Connector<char>::Epoch>);
  Connector<char> connector(1, 1, 8);
  play(connector, 0, "abc|d.");
  std::string seen;
  const auto read_epoch = [&] {
    auto epoch = connector.consumer(0);
    for (const char item : epoch) seen += item;
    return epoch.status();
  };
  auto part = connector.consumer(0);
  std::ranges::copy_n(part.begin(), 2, std::back_inserter(seen));
  CHECK(connector.size() == 2);
  CHECK(read_epoch() == Status::end_of_epoch);
  CHECK(seen == "abc");
  CHECK(read_epoch() == Status::closed);
  CHECK(seen == "abcd");
  connector.cancel();
  CHECK_THROWS_AS(read_epoch(), Cancelled);
}

TEST_CASE("a Connector needs its items only to be movable, and survives their throwing") {
  Census census;
  {
    Connector<Item> connector(1, 1, 2, GENERATE(Deal::round_robin, Deal::on_demand));
    Item item(census, 1);
    // NOLINTBEGIN(bugprone-use-after-move)
    REQUIRE(connector.claim(0));
    census.fuse = 1;
    CHECK_THROWS_AS(connector.push(0, std::move(item)), Boom);
    CHECK(*connector.claim(0) == 0);
    REQUIRE(connector.push(0, std::move(item)) == Status::ok);
    census.fuse = 1;
    CHECK_THROWS_AS(connector.pop(0), Boom);
    CHECK(connector.pop(0)->value() == 1);

    for (int round = 0; round < 2; ++round) {
      connector.reset();
      CHECK(census.alive == 1);
      CHECK(*connector.claim(0) == 0);
      REQUIRE(connector.push(0, Item(census, 2)) == Status::ok);
      connector.close();
      Item refused(census, 3);
      CHECK(connector.push(0, std::move(refused)) == Status::closed);
      CHECK(refused.value() == 3);
    }
    // NOLINTEND(bugprone-use-after-move)
  }
  CHECK(census.alive == 0);
  CHECK(census.misaligned == 0);
}

TEST_CASE("a Connector allocates nothing after construction") {
  Connector<int> connector(1, 1, 1, GENERATE(Deal::round_robin, Deal::on_demand));
  const std::size_t before = allocations();
  for (int epoch = 0; epoch < 20; ++epoch) {
    (void)connector.claim(0);
    (void)connector.push(0, epoch);
    (void)connector.end_epoch(0);
    while (connector.pop(0, 100us).status() != Status::timeout) {
    }
  }
  const std::size_t after = allocations();
  CHECK(after == before);
}

}  // namespace
}  // namespace penstock::test
