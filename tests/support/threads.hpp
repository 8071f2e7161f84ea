// Threads for tests. On Linux, none of this orders threads by sleeping.
#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <fstream>
#include <functional>
#include <future>
#include <string>
#include <thread>
#include <type_traits>
#include <utility>
#include <vector>

#ifdef __linux__
#include <sys/syscall.h>
#include <unistd.h>
#endif

namespace penstock::test {

/// Returns once `done` is true. The test runner's timeout catches what never is.
inline void await(const std::function<bool()>& done) {
  while (!done()) std::this_thread::sleep_for(std::chrono::microseconds(100));
}

/// A call on a thread of its own.
template <class R>
class Call {
 public:
  explicit Call(std::function<R()> function)
      : result_(std::async(std::launch::async, [this, function = std::move(function)] {
          thread_ = this_thread();
          return function();
        })) {}

  bool is_done() const {
    return result_.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
  }

  /// Waits until it sleeps or returns, and says whether it sleeps.
  bool blocks() const {
    int looks = 0;  // one look might catch it at a passing lock
    await([&] { return is_done() || (looks = is_asleep() ? looks + 1 : 0) == 5; });
    return !is_done();
  }

  R get() { return result_.get(); }

 private:
#ifdef __linux__
  static long this_thread() { return ::syscall(SYS_gettid); }

  bool is_asleep() const {
    std::string stat;
    std::getline(std::ifstream("/proc/self/task/" + std::to_string(thread_) + "/stat"), stat);
    return stat.find(") S ") != std::string::npos;
  }
#else
  static long this_thread() { return 1; }

  // Other systems do not say, so a call that has begun is given time to get there.
  bool is_asleep() const {
    return thread_ != 0 &&
           result_.wait_for(std::chrono::milliseconds(4)) != std::future_status::ready;
  }
#endif

  std::atomic<long> thread_{0};
  std::future<R> result_;
};

template <class Function>
Call(Function) -> Call<std::invoke_result_t<Function>>;

/// Runs body(0) to body(count - 1) at once, and rethrows what any of them threw.
inline void together(std::size_t count, const std::function<void(std::size_t)>& body) {
  std::vector<std::future<void>> threads;
  threads.reserve(count);
  for (std::size_t id = 0; id < count; ++id)
    threads.push_back(std::async(std::launch::async, body, id));
  for (auto& thread : threads) thread.get();
}

/// An assertion for other threads.
inline void expect(bool holds, const char* what) {
  if (!holds) throw std::logic_error(std::string("expected that ") + what);
}

}  // namespace penstock::test
