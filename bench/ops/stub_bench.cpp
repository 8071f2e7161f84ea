// A stub beside two std::promise and std::shared_future pairs that carry the same two stages.
#include <future>

#include "contest/threads.hpp"
#include "lib/contests.hpp"
#include "ops/stub/promise.hpp"

namespace penstock::bench {
namespace {

struct OurStub {
  struct Reader {
    std::size_t read() const {
      return stub->description().shape.sizes().size() + stub->value().tensor().shape().rank();
    }
    ops::Stub stub;
  };

  Reader reader() const { return {promise.stub()}; }
  void settle(const ops::Description& description, const ops::Value& value) {
    promise.set_description(description);
    promise.set_value(value);
  }

  ops::StubPromise promise{ops::ResultType::tensor()};
};

struct Futures {
  struct Reader {
    std::size_t read() const {
      return first.get().shape.sizes().size() + second.get().tensor().shape().rank();
    }
    std::shared_future<ops::Description> first;
    std::shared_future<ops::Value> second;
  };

  Reader reader() { return {first.get_future(), second.get_future()}; }
  void settle(const ops::Description& description, const ops::Value& value) {
    first.set_value(description);
    second.set_value(value);
  }

  std::promise<ops::Description> first;
  std::promise<ops::Value> second;
};

// Makes `alive` at a time. With two threads, one settles while the other reads.
template <class Producer>
Measure lives(std::size_t alive, std::size_t threads) {
  const auto run = [=](std::size_t count) {
    const ops::Value value = ops::Tensor(ops::DataType::float32, {4, 3});
    const ops::Description description = describe(value);
    std::vector<Producer> producers;
    std::vector<typename Producer::Reader> readers;
    std::size_t ranks = 0;
    const auto work = [&](std::size_t me) {
      if (me == 0) {
        for (Producer& producer : producers) producer.settle(description, value);
      }
      if (me + 1 == threads) {
        for (const auto& reader : readers) ranks += reader.read();
      }
    };
    const double start = seconds_now();
    for (std::size_t done = 0; done < count; done += alive) {
      for (std::size_t i = 0; i < alive; ++i) readers.push_back(producers.emplace_back().reader());
      threads == 1 ? work(0) : void(race(threads, work));
      producers.clear();
      readers.clear();
    }
    check(ranks == 4 * count, "the stubs' shapes");
    return seconds_now() - start;
  };
  return rate(run, alive);
}

}  // namespace

void add_stub_contests() {
  for (const auto& [alive, threads] :
       {std::pair{1U, 1U}, {100U, 1U}, {10'000U, 1U}, {10'000U, 2U}}) {
    add({"stub/alive_" + std::to_string(alive) + "/threads_" + std::to_string(threads),
         millions_a_second,
         2,
         lives<OurStub>(alive, threads),
         {{"promise", lives<Futures>(alive, threads)}}});
  }
}

}  // namespace penstock::bench
