// WaitPost beside other events.
#include <benchmark/benchmark.h>

#include <atomic>
#include <condition_variable>
#include <mutex>
#include <penstock/wait_post.hpp>

#include "contest/threads.hpp"
#include "lib/contests.hpp"

#ifdef HAVE_FOLLY
#include <folly/synchronization/SaturatingSemaphore.h>
#endif

namespace penstock::bench {
namespace {

struct OurEvent {
  void set() { post.set(); }
  void wait() { (void)post.wait(); }

  WaitPost post;
};

struct ConditionVariable {
  void set() {
    std::unique_lock lock(mutex);
    is_set = true;
    lock.unlock();
    changed.notify_all();
  }
  void wait() {
    std::unique_lock lock(mutex);
    changed.wait(lock, [&] { return is_set; });
  }

  std::mutex mutex;
  std::condition_variable changed;
  bool is_set = false;
};

struct AtomicWait {
  void set() {
    flag = 1;
    flag.notify_all();
  }
  void wait() const { flag.wait(0, std::memory_order_acquire); }

  std::atomic<int> flag{0};
};

#ifdef HAVE_FOLLY
struct FollySemaphore {
  void set() { semaphore.post(); }
  void wait() { semaphore.wait(); }

  folly::SaturatingSemaphore<true> semaphore;
};
#endif

// From set() until a sleeper on another core runs.
const auto time_to_wake = []<class Event>() -> Measure {
  return [] {
    std::vector<Event> events(200);
    std::vector<double> delays(events.size());
    race(2, [&](std::size_t me) {
      pin(me);
      for (std::size_t i = 0; i < events.size(); ++i) {
        if (me == 0) {
          std::this_thread::sleep_for(std::chrono::microseconds(200));
          delays[i] = seconds_now();
          events[i].set();
        } else {
          events[i].wait();
          delays[i] = seconds_now() - delays[i];
        }
      }
    });
    return quantile(delays, 0.5);
  };
};

const auto already_set = []<class Event>() -> Measure {
  const auto run = [](std::size_t count) {
    Event event;
    event.set();
    benchmark::DoNotOptimize(&event);
    const double start = seconds_now();
#pragma GCC unroll 8
    for (std::size_t i = 0; i < count; ++i) event.wait();
    return seconds_now() - start;
  };
  return [waits = rate(run, 1024)] { return 1 / waits(); };
};

template <class Job>
void add_among_events(const char* name, Unit unit, Job job) {
  Contest contest{name,
                  unit,
                  1,
                  job.template operator()<OurEvent>(),
                  {{"condition_variable", job.template operator()<ConditionVariable>()},
                   {"atomic::wait", job.template operator()<AtomicWait>()}}};
#ifdef HAVE_FOLLY
  contest.peers.push_back({"folly", job.template operator()<FollySemaphore>()});
#endif
  add(contest);
}

}  // namespace

void add_wait_post_contests() {
  add_among_events("wait_post/wake_up", microseconds, time_to_wake);
  add_among_events("wait_post/already_set", nanoseconds, already_set);
}

}  // namespace penstock::bench
