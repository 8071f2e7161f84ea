// Queue's contract, with threads racing.
#include <algorithm>
#include <barrier>
#include <list>
#include <memory>
#include <penstock/queue.hpp>
#include <random>

#include "support/check.hpp"
#include "support/items.hpp"
#include "support/threads.hpp"

namespace penstock::test {
namespace {

constexpr bool many_producers(Sharing sharing) {
  return sharing == Sharing::mpmc || sharing == Sharing::mpsc;
}
constexpr bool many_consumers(Sharing sharing) {
  return sharing == Sharing::mpmc || sharing == Sharing::spmc;
}

struct Letter {
  std::size_t from = 0;
  std::size_t number = 0;
};

template <class Q>
void send_in_every_way(Q& queue, std::size_t me, std::size_t count) {
  std::minstd_rand random(static_cast<unsigned>(me) + 1);
  for (std::size_t sent = 0; sent < count;) {
    const Letter letter{me, sent};
    const auto way = random() % 8;
    if (way == 0) {
      std::vector<Letter> some(std::min<std::size_t>(random() % 20, count - sent), letter);
      for (std::size_t i = 0; i < some.size(); ++i) some[i].number += i;
      sent += queue.push_many(some.begin(), some.end(), 50us).count;
    } else {
      sent += (way == 1   ? queue.try_push(letter)
               : way == 2 ? queue.push(letter, 5us)
                          : queue.push(letter)) == Status::ok
                  ? 1U
                  : 0U;
    }
  }
}

template <class Q>
std::vector<Letter> receive_in_every_way(Q& queue, std::size_t me) {
  std::minstd_rand random(static_cast<unsigned>(me) + 1);
  std::vector<Letter> letters;
  for (Status status = Status::ok; status != Status::closed;) {
    const auto way = random() % 8;
    if (way == 0) {
      status = queue.pop_many(std::back_inserter(letters), 1 + random() % 20).status;
    } else {
      const auto letter = way == 1 ? queue.try_pop() : way == 2 ? queue.pop(5us) : queue.pop();
      if (letter) letters.push_back(*letter);
      status = letter.status();
    }
  }
  return letters;
}

TEMPLATE_TEST_CASE_SIG("every item arrives once and in order", "", ((Sharing sharing), sharing),
                       Sharing::mpmc, Sharing::mpsc, Sharing::spmc, Sharing::spsc) {
  const auto threads = GENERATE(as<std::size_t>(), 3, 16);
  const auto capacity = GENERATE(as<std::size_t>(), 1, 7, 500);
  const std::size_t producers = many_producers(sharing) ? threads : 1;
  const std::size_t consumers = many_consumers(sharing) ? threads : 1;
  const std::size_t each = 24'000 / producers;
  CAPTURE(producers, consumers, capacity);

  Queue<Letter, sharing> queue(capacity, capacity + 5);
  std::atomic<std::size_t> sending = producers;
  std::vector<std::vector<Letter>> received(consumers);
  together(producers + consumers + 1, [&](std::size_t id) {
    if (id < producers) {
      send_in_every_way(queue, id, each);
      if (--sending == 0) queue.close();
    } else if (id < producers + consumers) {
      received[id - producers] = receive_in_every_way(queue, id);
    } else {
      for (std::size_t turn = 0; !queue.is_closed(); std::this_thread::sleep_for(1ms)) {
        queue.set_capacity(capacity + turn++ % 6);
        expect(queue.size() <= queue.max_capacity(), "the size is within the capacity");
      }
    }
  });

  std::vector<int> times_seen(producers * each);
  for (const auto& letters : received) {
    std::vector<std::size_t> least(producers);
    CHECK(std::ranges::all_of(letters, [&](Letter letter) {
      ++times_seen[letter.from * each + letter.number];
      return std::exchange(least[letter.from], letter.number + 1) <= letter.number;
    }));
  }
  CHECK(std::ranges::all_of(times_seen, [](int times) { return times == 1; }));
}

TEMPLATE_TEST_CASE_SIG("whoever closes, the items popped are the pushes that said ok", "",
                       ((Sharing sharing), sharing), Sharing::mpmc, Sharing::spsc) {
  const std::size_t producers = many_producers(sharing) ? 3 : 1;
  Queue<int, sharing> queue(8);
  std::atomic<int> balance = 0;
  int unbalanced = 0;
  std::barrier step(producers + 1, [&]() noexcept {
    unbalanced += balance.exchange(0) != 0 ? 1 : 0;
    queue.reset();
  });
  together(producers + 1, [&](std::size_t id) {
    for (int race = 0; race < 3'000; ++race) {
      if (id < producers) {
        while (queue.push(1) == Status::ok) ++balance;
      } else {
        for (int popped = 0; const int item : queue) {
          balance -= item;
          if (popped++ == race % 23) queue.close();
        }
      }
      step.arrive_and_wait();
    }
  });
  CHECK(unbalanced == 0);
}

TEST_CASE("try_push and try_pop do not lie under contention") {
  // Each thread pops only after its own push, so neither end is ever out of reach.
  constexpr std::size_t threads = 4;
  Queue<int> queue(threads);
  std::atomic<int> lies = 0;
  together(threads, [&](std::size_t) {
    for (int i = 0; i < 30'000; ++i)
      lies += queue.try_push(i) == Status::ok && queue.try_pop() ? 0 : 1;
  });
  CHECK(lies == 0);
}

TEST_CASE("a push that follows another thread's push is popped after it") {
  Queue<int> queue(16);
  std::atomic<int> turn = 0;
  constexpr int count = 5'000;
  int in_order = 0;
  together(3, [&](std::size_t id) {
    for (int i = static_cast<int>(id); id < 2 && i < count; i += 2) {
      while (turn != i) std::this_thread::yield();
      expect(queue.push(i) == Status::ok, "it pushes");
      ++turn;
    }
    for (int i = 0; id == 2 && i < count; ++i) in_order += *queue.pop() == i ? 1 : 0;
  });
  CHECK(in_order == count);
}

TEST_CASE("a sleeping producer gets on beside threads that loop on try_push") {
  Queue<int> queue(1);
  int patient = 0;
  together(4, [&](std::size_t id) {
    if (id == 0) {
      for (int i = 0; i < 30; ++i) expect(queue.push(1) == Status::ok, "it pushes");
      queue.close();
    } else if (id == 1) {
      for (const int item : queue) patient += item;
    } else {
      while (queue.try_push(0) != Status::closed) {
      }
    }
  });
  CHECK(patient == 30);
}

TEST_CASE("a stop token releases its own call alone, and each item wakes a sleeper") {
  Queue<int> queue(8);
  std::stop_source source;
  std::list<Call<Status>> others;
  for (int i = 0; i < 4; ++i)
    REQUIRE(others.emplace_back([&] { return queue.pop().status(); }).blocks());
  Call stopped([&] { return queue.pop(source.get_token()).status(); });
  REQUIRE(stopped.blocks());
  source.request_stop();
  CHECK(stopped.get() == Status::cancelled);
  for (auto& other : others) CHECK(other.blocks());
  const std::array items{1, 2, 3};
  CHECK(queue.push_many(items.begin(), items.end()).count == 3);
  CHECK(queue.push(4) == Status::ok);
  for (auto& other : others) CHECK(other.get() == Status::ok);
}

TEST_CASE("a sleeper whose pop throws passes its wake-up on") {
  Census census;
  Queue<Item> queue(1);
  const auto pop = [&] {
    try {
      return queue.pop()->value();
    } catch (const Boom&) {
      return 0;
    }
  };
  Call first(pop);
  Call second(pop);
  REQUIRE((first.blocks() && second.blocks()));
  census.fuse = 1;
  REQUIRE(queue.emplace(census, 7) == Status::ok);
  CHECK(first.get() + second.get() == 7);
}

}  // namespace
}  // namespace penstock::test
