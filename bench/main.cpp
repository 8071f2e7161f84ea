// The contests that need no GPU.
#include <cstdio>
#include <penstock/queue.hpp>

#include "contest/threads.hpp"
#include "lib/contests.hpp"

namespace penstock::bench {
namespace {

// This can be measured once in a process, and is worst when it already has threads.
void report_first_call() {
  double took = 0;
  race(2, [&](std::size_t me) {
    if (me == 0) return compute(0.05);
    const double start = seconds_now();
    Queue<int> queue(16);
    check(queue.push(1) == Status::ok && *queue.pop() == 1, "the first item");
    took = seconds_now() - start;
  });
  std::printf("The process's first Queue, made and used beside another thread: %.0f us\n",
              took * 1e6);
}

}  // namespace
}  // namespace penstock::bench

int main(int argc, char** argv) {
  namespace bench = penstock::bench;
  bench::report_first_call();
  std::printf("Peers that are not installed: %s\n", MISSING_PEERS);
  bench::add_queue_contests();
  bench::add_shared_end_contests();
  bench::add_spsc_contests();
  bench::add_bulk_contests();
  bench::add_waiting_contests();
  bench::add_select_contests();
  bench::add_async_contests();
  bench::add_connector_contests();
  bench::add_wait_post_contests();
  bench::add_data_queue_contests();
#ifdef HAVE_OPS
  bench::add_feed_contests();
  bench::add_stub_contests();
#endif
  return bench::run_contests(argc, argv);
}
