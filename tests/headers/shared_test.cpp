// Queues across shared libraries and build modes, each of which has its own copy of the code.
#include "../support/check.hpp"
#include "debug_side.hpp"
#include "other_side.hpp"

namespace penstock::test {
namespace {

TEST_CASE("both sides of a shared library's border use one end of a queue") {
  constexpr int count = 100'000;
  Queue<int> in(4);
  Queue<int> out(4);
  TaskGroup group;
  group.watch(in, out);
  group.spawn("there", [&] { pass_on(in, out); });
  for (Queue<int>* const queue : {&in, &out}) {
    group.spawn("here", [&, queue] {
      for (int i = 1; i <= count; ++i) (void)queue->push(i);
      if (queue == &in) in.close();
    });
  }
  long long sum = 0;
  for (int i = 0; i < 2 * count; ++i) sum += out.pop().value();
  group.join();
  CHECK(sum == count * (count + 1LL));
}

TEST_CASE("files built with and without NDEBUG can be linked together") {
  Queue<long, Sharing::spsc> here(1);
  Queue<int, Sharing::spsc> there(1);
  for (int turn = 0; turn < 2; ++turn) {
    CHECK(here.try_pop().status() == Status::empty);
    CHECK(try_pop_in_debug(there) == Status::empty);
  }
}

TEST_CASE("Cancelled is caught by its type across that border") {
  Queue<int> queue(1);
  queue.cancel();
  CHECK_THROWS_AS(pass_on(queue, queue), Cancelled);
}

}  // namespace
}  // namespace penstock::test
