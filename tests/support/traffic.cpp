#include "support/traffic.hpp"

#include <poll.h>
#include <pthread.h>

#include <csignal>
#include <format>
#include <latch>
#include <penstock/penstock.hpp>
#include <random>

#include "support/access.hpp"
#include "support/items.hpp"
#include "support/threads.hpp"
#include "support/watchdog.hpp"

namespace penstock::test {
namespace {

using namespace std::chrono_literals;
using Random = std::mt19937_64;

// One thread's books. Added up over all threads, each entry must come to 0.
struct Books {
  std::int64_t alive = 0;
  std::uint64_t owed = 0;  // the hashes of what was accepted, less those delivered or discarded
  std::uint64_t moves_to_throw = 0;
};
thread_local Books books;

// Those of one stream must arrive in the order of their numbers.
struct Parcel {
  Parcel(std::size_t in_stream, std::uint64_t numbered) : stream(in_stream), number(numbered) {
    books.owed += hash();
    ++books.alive;
  }
  // NOLINTNEXTLINE(*-noexcept-move-*,bugprone-exception-escape): throwing is its purpose
  Parcel(Parcel&& other) : stream(other.stream), number(other.number) {
    if (books.moves_to_throw != 0 && --books.moves_to_throw == 0) throw Boom();
    is_real = std::exchange(other.is_real, false);
    ++books.alive;
  }
  ~Parcel() {
    if (is_real) books.owed -= hash();
    --books.alive;
  }

  std::uint64_t hash() const {
    return (number * 128 + stream + 1) * (number | 1) * 0x9E3779B97F4A7C15U;
  }

  std::size_t stream;
  std::uint64_t number;
  bool is_real = true;
};

// Only an item whose move cannot throw lets a Queue use tickets.
struct SafeParcel : Parcel {
  using Parcel::Parcel;
  SafeParcel(SafeParcel&& other) noexcept : Parcel(other.stream, other.number) {
    books.owed -= hash();
    is_real = std::exchange(other.is_real, false);
  }
};

struct Shape {
  std::size_t producers, consumers, capacity;
};

// A push that does not return ok must leave its argument alone.
template <class Item = Parcel, class Push>
Status offer(std::size_t stream, std::uint64_t number, Push push) {
  Item parcel(stream, number);
  const Status status = push(std::move(parcel));
  // NOLINTNEXTLINE(bugprone-use-after-move)
  expect(parcel.is_real == (status != Status::ok), "only an accepted item is moved");
  return status;
}

template <class Item, Sharing sharing>
struct QueueRoute : Queue<Item, sharing> {
  explicit QueueRoute(Shape shape) : Queue<Item, sharing>(shape.capacity, 2 * shape.capacity) {}

  Status send(std::size_t me, std::uint64_t number, const Wait& wait) {
    if (number % 4099 == 7) this->set_capacity(1 + number % this->max_capacity());
    if (number % 1021 == me) detail::TestAccess::request_tickets<Queue<Item, sharing>>(*this);
    return offer<Item>(me, number, [&](Item&& parcel) {
      return number % 64 == 5 ? this->try_push(std::move(parcel))
                              : this->push(std::move(parcel), wait);
    });
  }
  void finish(std::size_t /*me*/) {}

  template <class See>
  Status receive(std::size_t /*me*/, const Wait& wait, See see) {
    const Result<Item> parcel = this->pop(wait);
    if (parcel) see(*parcel);
    return parcel.status();
  }
};

template <Deal deal>
struct ConnectorRoute : Connector<Parcel> {
  explicit ConnectorRoute(Shape shape)
      : Connector(shape.producers, shape.consumers, shape.capacity, deal) {}

  Status send(std::size_t me, std::uint64_t number, const Wait& wait) {
    const auto position = claim(me, wait);
    if (!position) return position.status();
    if (number % 29 == 3) return skip(me, wait) == Status::ok ? Status::full : Status::timeout;
    return offer(0, *position, [&](Parcel&& parcel) { return push(me, std::move(parcel), wait); });
  }
  void finish(std::size_t me) { close(me); }

  template <class See>
  Status receive(std::size_t me, const Wait& wait, See see) {
    const Result<Parcel> parcel = pop(me, wait);
    if (parcel) see(*parcel);
    return parcel.status();
  }
};

struct DataRoute : DataQueue<Parcel> {
  explicit DataRoute(Shape shape) : DataQueue(shape.capacity) {}

  Status send(std::size_t me, std::uint64_t number, const Wait& wait) {
    return offer(me, number, [&](Parcel&& parcel) {
      return push(std::move(parcel), {std::as_bytes(std::span(&number, 1))}, wait);
    });
  }
  void finish(std::size_t /*me*/) {}

  template <class See>
  Status receive(std::size_t /*me*/, const Wait& wait, See see) {
    const Result<Batch> batch = pop(wait);
    if (!batch) return batch.status();
    expect(batch->device<std::uint64_t>(0)[0] == batch->info().number, "its bytes are its own");
    see(batch->info());
    return Status::ok;
  }
};

void hold_still(int /*signal*/) {
  const int saved = errno;
  poll(nullptr, 0, 2);  // long enough for others to starve
  errno = saved;
}

void pause_at_random(std::vector<std::thread>& threads, const std::latch& done, Random& random) {
  struct sigaction action{};
  action.sa_handler = hold_still;  // and no SA_RESTART
  sigaction(SIGUSR1, &action, nullptr);
  while (!done.try_wait()) {
    pthread_kill(threads[random() % threads.size()].native_handle(), SIGUSR1);
    std::this_thread::sleep_for(
        std::chrono::microseconds(12'000 / threads.size() + random() % 500));
  }
}

template <class Route>
class Run {
 public:
  Run(const Traffic& traffic, Shape shape)
      : traffic_(traffic), shape_(shape), producing_(shape.producers) {}

  std::uint64_t go(Random& random) {
    const std::size_t count = shape_.producers + shape_.consumers;
    std::latch done(static_cast<std::ptrdiff_t>(count));
    std::vector<std::thread> threads;
    threads.reserve(count);
    for (std::size_t id = 0; id < count; ++id) {
      threads.emplace_back([&, id, seed = random()] {
        take_part(id, seed);
        done.count_down();
      });
    }
    const std::uint64_t ending = traffic_.stops ? 1 + random() % 4 : 0;
    if (ending != 0) {
      const std::uint64_t moment = random() % traffic_.items;
      while (route_.stats().items_out < moment && !done.try_wait()) std::this_thread::yield();
      if (ending <= 2) route_.close();
      if (ending == 3) route_.cancel();
      if (ending == 4) route_.fail(std::make_exception_ptr(std::bad_exception()));
    }
    if (traffic_.pauses) pause_at_random(threads, done, random);
    for (std::thread& thread : threads) thread.join();
    if (fault_) std::rethrow_exception(fault_);

    expect(ending > 2 || sent_ == delivered_, "every accepted item is delivered");
    expect(route_.stats().items_in == sent_ && route_.stats().items_out == delivered_,
           "stats agree");
    route_.reset();
    hand_in_books();
    expect(total_.alive == 0, "every item is destroyed once");
    expect(total_.owed == 0, "no item is lost or doubled");
    return delivered_;
  }

 private:
  struct Caller {
    std::minstd_rand random;
    Watchdog::Progress& progress;
  };

  std::string describe() const {
    return std::format("seed {}, {} producers, {} consumers, capacity {}, size {}, closed {}, {}",
                       traffic_.seed, shape_.producers, shape_.consumers, shape_.capacity,
                       route_.size(), route_.is_closed(), route_.stats());
  }

  void take_part(std::size_t id, std::uint64_t seed) {
    Caller caller{std::minstd_rand(static_cast<std::uint32_t>(seed)), watchdog_.enrol(id)};
    try {
      if (id < shape_.producers) {
        produce(id, caller);
      } else {
        consume(id - shape_.producers, caller);
      }
    } catch (...) {
      route_.cancel();
      const std::lock_guard lock(mutex_);
      fault_ = std::current_exception();
    }
    hand_in_books();
  }

  // One call, with some kind of Wait. Full stands for any reason to try again.
  template <class Call>
  Status attempt(Caller& caller, Call call) {
    const auto dice = caller.random();
    if (traffic_.throws && books.moves_to_throw == 0) books.moves_to_throw = 1 + dice % 50;
    try {
      const Status status = call(dice % 32 == 0   ? Wait(std::chrono::microseconds(dice % 100))
                                 : dice % 32 == 1 ? Wait(never_stopped_.get_token())
                                                  : Wait());
      caller.progress.count_call(status == Status::ok);
      return status == Status::timeout ? Status::full : status;
    } catch (const Boom&) {
      return Status::full;
    } catch (const std::bad_exception&) {
      return Status::cancelled;
    }
  }

  void produce(std::size_t me, Caller& caller) {
    const std::uint64_t share = traffic_.items / shape_.producers + caller.random() % 4;
    std::uint64_t sent = 0;
    for (std::uint64_t number = 0; sent < share; ++number) {
      const Status status =
          attempt(caller, [&](const Wait& wait) { return route_.send(me, number, wait); });
      if (status != Status::ok && status != Status::full) break;
      sent += status == Status::ok ? 1 : 0;
    }
    sent_ += sent;
    route_.finish(me);
    if (--producing_ == 0) route_.close();
  }

  void consume(std::size_t me, Caller& caller) {
    std::vector<std::uint64_t> next(shape_.producers);
    std::uint64_t delivered = 0;
    const auto see = [&](const Parcel& parcel) {
      expect(parcel.is_real && parcel.number >= next.at(parcel.stream), "items keep their order");
      next[parcel.stream] = parcel.number + 1;
      ++delivered;
    };
    for (Status status = Status::ok; status == Status::ok || status == Status::full;)
      status = attempt(caller, [&](const Wait& wait) { return route_.receive(me, wait, see); });
    delivered_ += delivered;
  }

  void hand_in_books() {
    const std::lock_guard lock(mutex_);
    total_.alive += books.alive;
    total_.owed += books.owed;
    books = {};
  }

  const Traffic traffic_;
  const Shape shape_;
  Route route_{shape_};
  std::stop_source never_stopped_;
  std::atomic<std::size_t> producing_;
  std::atomic<std::uint64_t> sent_{0}, delivered_{0};
  std::mutex mutex_;
  Books total_;
  std::exception_ptr fault_;
  Watchdog watchdog_{shape_.producers + shape_.consumers, [this] { return describe(); }};
};

}  // namespace

std::uint64_t run(Traffic traffic) {
  Random random(traffic.seed);
  const auto up_to = [&](std::size_t most) {  // small numbers are the likelier
    return 1 + random() % std::max<std::size_t>(
                              most >> random() % static_cast<std::size_t>(std::bit_width(most)), 1);
  };
  const std::size_t p = up_to(traffic.most_threads);
  const std::size_t c = up_to(traffic.most_threads);
  const std::size_t capacity = up_to(4096);
  if (traffic.for_each_slot) traffic.items *= capacity;
  switch (traffic.seed % 8) {
    case 0: return Run<QueueRoute<Parcel, Sharing::spsc>>(traffic, {1, 1, capacity}).go(random);
    case 1: return Run<QueueRoute<SafeParcel, Sharing::mpsc>>(traffic, {p, 1, capacity}).go(random);
    case 2: return Run<QueueRoute<SafeParcel, Sharing::spmc>>(traffic, {1, c, capacity}).go(random);
    case 3: return Run<ConnectorRoute<Deal::round_robin>>(traffic, {p, c, capacity}).go(random);
    case 4: return Run<ConnectorRoute<Deal::on_demand>>(traffic, {p, c, capacity}).go(random);
    case 5: return Run<DataRoute>(traffic, {p, c, capacity}).go(random);
    case 6: return Run<QueueRoute<Parcel, Sharing::mpmc>>(traffic, {p, c, capacity}).go(random);
    default:
      return Run<QueueRoute<SafeParcel, Sharing::mpmc>>(traffic, {p, c, capacity}).go(random);
  }
}

}  // namespace penstock::test
