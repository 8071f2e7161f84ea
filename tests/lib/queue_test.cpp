// Queue's contract, as one thread sees it.
#include <version>
#ifdef __cpp_lib_generator
#include <generator>
#endif
#include <any>
#include <array>
#include <list>
#include <memory>
#include <numeric>
#include <penstock/queue.hpp>
#include <ranges>
#include <sstream>

#include "support/allocations.hpp"
#include "support/check.hpp"
#include "support/items.hpp"
#include "support/threads.hpp"

namespace penstock::test {
namespace {

template <class Q>
std::vector<int> drain(Q& queue) {
  std::vector<int> items;
  while (const auto item = queue.try_pop()) items.push_back(*item);
  return items;
}

TEMPLATE_TEST_CASE_SIG("a Queue takes exactly its capacity, in order, lap after lap", "",
                       ((Sharing sharing), sharing), Sharing::mpmc, Sharing::mpsc, Sharing::spmc,
                       Sharing::spsc) {
  const auto capacity = GENERATE(as<std::size_t>(), 1, 2, 3, 17, 1000);
  Queue<int, sharing> queue(capacity);
  std::vector<int> items(capacity);
  for (int lap = 0; lap < 40; ++lap) {
    std::iota(items.begin(), items.end(), lap);
    std::size_t accepted = 0;
    while (queue.try_push(lap + static_cast<int>(accepted)) == Status::ok) ++accepted;
    REQUIRE(accepted == capacity);
    REQUIRE(queue.size() == capacity);
    REQUIRE(queue.try_push(0) == Status::full);
    REQUIRE(drain(queue) == items);
    REQUIRE(queue.try_pop().status() == Status::empty);
  }
  CHECK(queue.stats().items_in == 40 * capacity);
  CHECK(queue.stats().items_out == 40 * capacity);
  CHECK(queue.stats().push_blocked + queue.stats().pop_blocked == 0ns);
}

TEST_CASE("a Queue refuses sizes that make no sense") {
  CHECK_THROWS_AS(Queue<int>(0), std::invalid_argument);
  CHECK_THROWS_AS(Queue<int>(5, 4), std::invalid_argument);
  CHECK_THROWS_AS(Queue<int>(SIZE_MAX), std::length_error);
  CHECK_THROWS_AS(Queue<char>(1, SIZE_MAX), std::length_error);
  CHECK_THROWS_AS(Queue<int>(std::size_t{1} << 45U), std::length_error);
  Queue<int> queue(2, 4);
  CHECK_THROWS_AS(queue.set_capacity(0), std::invalid_argument);
  CHECK_THROWS_AS(queue.set_capacity(5), std::invalid_argument);
  CHECK(queue.capacity() == 2);
}

TEST_CASE("a closed Queue delivers what it accepted") {
  Queue<int> queue(4);
  REQUIRE(queue.push(1) == Status::ok);
  REQUIRE(queue.emplace(2) == Status::ok);
  queue.close();
  CHECK(queue.is_closed());
  CHECK(queue.push(3) == Status::closed);
  CHECK(queue.try_push(3) == Status::closed);
  CHECK(drain(queue) == std::vector{1, 2});
  CHECK(queue.try_pop().status() == Status::closed);
}

TEST_CASE("a push that is refused leaves its argument untouched") {
  Queue<std::unique_ptr<int>> queue(1);
  REQUIRE(queue.push(nullptr) == Status::ok);
  auto item = std::make_unique<int>(7);
  // NOLINTBEGIN(bugprone-use-after-move)
  CHECK(queue.try_push(std::move(item)) == Status::full);
  CHECK(queue.push(std::move(item), 0s) == Status::timeout);
  queue.close();
  CHECK(queue.push(std::move(item)) == Status::closed);
  queue.fail(boom());
  CHECK_THROWS_AS(queue.push(std::move(item)), Boom);
  CHECK(item != nullptr);
  // NOLINTEND(bugprone-use-after-move)
}

TEST_CASE("a Queue needs its items only to be movable, and destroys each once") {
  Census census;
  {
    Queue<Item> queue(3);
    for (int i = 0; i < 10; ++i) {
      REQUIRE(queue.emplace(census, i) == Status::ok);
      REQUIRE(queue.pop()->value() == i);
    }
    REQUIRE(queue.push(Item(census, 1)) == Status::ok);
    queue.reset();
    CHECK(census.alive == 0);
    REQUIRE(queue.push(Item(census, 2)) == Status::ok);
    CHECK(census.alive == 1);
  }
  CHECK(census.alive == 0);
  CHECK(census.misaligned == 0);
}

TEST_CASE("a constructor that throws changes nothing in a Queue") {
  Census census;
  Queue<Item> queue(2);
  REQUIRE(queue.emplace(census, 1) == Status::ok);
  census.fuse = 1;
  CHECK_THROWS_AS(queue.push(Item(census, 2)), Boom);
  REQUIRE(queue.emplace(census, 3) == Status::ok);
  census.fuse = 1;
  CHECK_THROWS_AS(queue.pop(), Boom);
  auto next = queue.begin();
  census.fuse = 1;
  CHECK_THROWS_AS(*next, Boom);
  CHECK(next->value() == 1);
  CHECK(queue.pop()->value() == 3);
  CHECK(queue.empty());
}

TEST_CASE("reset makes a Queue as new") {
  Queue<int> queue(2, 8);
  queue.set_capacity(8);
  REQUIRE(queue.push(1) == Status::ok);
  queue.close();
  queue.fail(boom());
  queue.reset();
  CHECK(queue.capacity() == 2);
  CHECK(queue.stats().items_in == 0);
  CHECK_FALSE(queue.is_closed());
  CHECK(queue.push(2) == Status::ok);
  CHECK(drain(queue) == std::vector{2});
}

TEMPLATE_TEST_CASE_SIG("set_capacity keeps every item, and wakes producers", "",
                       ((Sharing sharing), sharing), Sharing::mpmc, Sharing::spsc) {
  Queue<int, sharing> queue(3, 5);
  for (const int item : {1, 2}) REQUIRE(queue.push(item) == Status::ok);
  queue.set_capacity(1);
  CHECK(queue.try_push(0) == Status::full);
  CHECK(*queue.pop() == 1);
  CHECK(queue.try_push(0) == Status::full);
  Call push([&] { return queue.push(3); });
  CHECK(push.blocks());
  queue.set_capacity(2);
  CHECK(push.get() == Status::ok);
  CHECK(drain(queue) == std::vector{2, 3});
}

TEST_CASE("bulk calls say how far they got") {
  Queue<int> queue(3);
  const std::vector items{1, 2, 3, 4, 5};
  const std::list<int> linked(items.begin(), items.end());
  std::istringstream text("1 2 3 4 5");
  const int source = GENERATE(0, 1, 2);
  const Transfer pushed = source == 0   ? queue.push_many(items.begin(), items.end(), 1ms)
                          : source == 1 ? queue.push_many(linked.begin(), linked.end(), 1ms)
                                        : queue.push_many(std::istream_iterator<int>(text),
                                                          std::istream_iterator<int>(), 1ms);
  CHECK(pushed.count == 3);
  CHECK(pushed.status == Status::timeout);

  std::vector<int> out;
  CHECK(queue.pop_many(std::back_inserter(out), 0).count == 0);
  CHECK(queue.pop_many(std::back_inserter(out), 2).count == 2);
  CHECK(queue.pop_many(std::back_inserter(out), SIZE_MAX).count == 1);
  CHECK(out == std::vector{1, 2, 3});
  CHECK(queue.push_many(items.end(), items.end()).status == Status::ok);
  queue.close();
  CHECK(queue.pop_many(out.begin(), 3).status == Status::closed);
  CHECK(queue.push_many(items.begin(), items.end()).status == Status::closed);
}

TEST_CASE("push_range copies a container, and moves through as_rvalue") {
  Queue<std::string> queue(3);
  std::vector<std::string> words{"a word too long for a short string", "b"};
  CHECK(queue.push_range(words).count == 2);
  CHECK(words[0].size() == 34);
  const Transfer moved = queue.push_range(words | std::views::as_rvalue, 0s);
  CHECK((moved.count == 1 && moved.status == Status::timeout));
  CHECK(words == std::vector<std::string>{"", "b"});
  CHECK(queue.size() == 3);
}

#ifdef __cpp_lib_generator
TEST_CASE(
    "push_range takes a generator, which may use the queue and runs no further than it must") {
  Queue<std::unique_ptr<int>> queue(3);
  int made = 0;
  const auto sizes = [&]() -> std::generator<std::unique_ptr<int>> {
    for (;;) {
      ++made;
      queue.set_capacity(3);
      co_yield std::make_unique<int>(static_cast<int>(queue.size()));
    }
  };
  const Transfer pushed = queue.push_range(sizes(), 0s);
  CHECK((pushed.count == 3 && pushed.status == Status::timeout));
  CHECK(made == 4);
  for (int size = 0; size < 3; ++size) CHECK(**queue.pop() == size);
}
#endif

// It takes a lock of the queue at each step, and throws once it has taken `steps`.
struct Meddler {
  using value_type = std::shared_ptr<int>;
  using difference_type = std::ptrdiff_t;

  value_type& operator*() const { return *at; }
  Meddler& operator++() {
    queue->set_capacity(queue->capacity());
    if (--steps == 0) throw Boom();
    ++at;
    return *this;
  }
  void operator++(int) { ++*this; }
  difference_type operator-(const Meddler& other) const { return at - other.at; }
  bool operator==(const Meddler& other) const { return at == other.at; }

  value_type* at = nullptr;
  Queue<value_type>* queue = nullptr;
  int steps = 2;
};

TEST_CASE("a caller's iterator runs under no lock, and its throwing loses and invents no item") {
  std::array items{std::make_shared<int>(0), std::make_shared<int>(1), std::make_shared<int>(2)};
  Queue<std::shared_ptr<int>> queue(4);
  CHECK_THROWS_AS(queue.push_many(Meddler{items.data(), &queue}, Meddler{items.data() + 3}), Boom);
  CHECK(queue.size() == 2);
  REQUIRE(queue.push(items[2]) == Status::ok);

  std::array<std::shared_ptr<int>, 3> got;
  CHECK_THROWS_AS(queue.pop_many(Meddler{got.data(), &queue}, 3), Boom);
  const Transfer rest = queue.pop_many(Meddler{&got[2], &queue}, 3);
  CHECK((rest.count == 1 && rest.status == Status::ok));
  CHECK(got == items);
  CHECK(items[1].use_count() == 2);
  CHECK(queue.pop_many(Meddler{got.data(), &queue}, 1, 0s).status == Status::timeout);
}

TEST_CASE("emplace takes a last Wait as its limit, and a duration as an argument") {
  Queue<std::any> queue(2);
  const Wait now = 0s;
  CHECK(queue.emplace(now) == Status::ok);
  CHECK(queue.emplace(5ms) == Status::ok);
  CHECK(queue.emplace(7, Wait(1ms)) == Status::timeout);
  CHECK_FALSE(queue.pop()->has_value());
  CHECK(std::any_cast<std::chrono::milliseconds>(*queue.pop()) == 5ms);
}

TEST_CASE("push_many moves only what it accepts, and keeps what came before a throw") {
  Census census;
  std::vector<Item> items;
  items.reserve(4);
  for (int i = 0; i < 4; ++i) items.emplace_back(census, i);
  Queue<Item> queue(8);
  census.fuse = 3;
  CHECK_THROWS_AS(
      queue.push_many(std::move_iterator(items.begin()), std::move_iterator(items.end())), Boom);
  CHECK(queue.size() == 2);
  CHECK(items[1].value() == Item::moved_from);
  CHECK(items[2].value() == 2);
}

TEST_CASE("a Queue is a range that never pops ahead") {
  STATIC_CHECK(std::ranges::input_range<Queue<int>>);
  STATIC_CHECK_FALSE(std::ranges::sized_range<Queue<int>>);
  Queue<int> queue(8);
  for (const int item : {1, 2, 3, 4, 5}) REQUIRE(queue.push(item) == Status::ok);
  std::vector<int> seen;
  std::ranges::copy_n(queue.begin(), 2, std::back_inserter(seen));
  for (const int item : queue | std::views::take(2)) seen.push_back(item);
  CHECK(seen == std::vector{1, 2, 3, 4});
  CHECK(queue.size() == 1);

  const auto loop = [&] {
    for (const int item : queue) seen.push_back(item);
  };
  SECTION("and ends at closed") {
    queue.close();
    loop();
    CHECK(seen.size() == 5);
  }
  SECTION("and throws at cancelled") {
    queue.cancel();
    CHECK_THROWS_AS(loop(), Cancelled);
  }
}

TEST_CASE("a Queue allocates nothing after construction, even to sleep") {
  Queue<int> queue(1, 2);
  const std::stop_source source;
  const std::size_t before = allocations();
  (void)queue.pop({source.get_token(), 1ms});
  (void)queue.push(1);
  (void)queue.push(2, 1ms);
  queue.set_capacity(2);
  queue.close();
  queue.reset();
  const std::size_t after = allocations();
  CHECK(after == before);
}

#ifndef NDEBUG
TEST_CASE("a debug build catches a second thread at an unshared end") {
  Queue<int, Sharing::spsc> queue(1);
  Call pop([&] { return queue.pop().status(); });
  REQUIRE(pop.blocks());
  CHECK_THROWS_WITH(queue.try_pop(), ContainsSubstring("single-consumer"));
  REQUIRE(queue.push(1) == Status::ok);
  CHECK(pop.get() == Status::ok);
}
#endif

}  // namespace
}  // namespace penstock::test
