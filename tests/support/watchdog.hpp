// Aborts a run whose threads have moved no item for a minute, and says where each one is.
#pragma once

#include <unistd.h>

#include <atomic>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <functional>
#include <penstock/wait_post.hpp>
#include <string>
#include <thread>
#include <vector>

namespace penstock::test {

class Watchdog {
 public:
  // Written by its own thread.
  struct alignas(64) Progress {
    std::atomic<pid_t> thread{0};
    std::atomic<std::uint64_t> calls{0};
    std::atomic<std::uint64_t> items{0};

    void count_call(bool moved_an_item) {
      calls.store(calls.load(relaxed) + 1, relaxed);
      items.store(items.load(relaxed) + (moved_an_item ? 1 : 0), relaxed);
    }
  };

  Watchdog(std::size_t threads, std::function<std::string()> describe,
           std::chrono::milliseconds limit = std::chrono::minutes(1))
      : progress_(threads),
        describe_(std::move(describe)),
        thread_([this, limit] { watch(limit); }) {}
  Watchdog(const Watchdog&) = delete;
  Watchdog& operator=(const Watchdog&) = delete;
  ~Watchdog() { is_over_.set(); }

  /// For that thread to call.
  Progress& enrol(std::size_t id) {
    progress_[id].thread = gettid();
    return progress_[id];
  }

 private:
  static constexpr auto relaxed = std::memory_order_relaxed;

  void watch(std::chrono::milliseconds limit) {
    for (std::uint64_t before = 0; is_over_.wait(limit) == Status::timeout;) {
      std::uint64_t items = 0;
      for (const Progress& one : progress_) items += one.items;
      if (items == std::exchange(before, items)) report_and_abort();
    }
  }

  [[noreturn]] void report_and_abort() const {
    std::string report = "It hangs: " + describe_() + "\nthread, calls, items, system call, time\n";
    for (std::size_t id = 0; id < progress_.size(); ++id) {
      const Progress& one = progress_[id];
      report += std::to_string(id) + ", " + std::to_string(one.calls) + ", " +
                std::to_string(one.items) + ", " + first_line(one.thread, "syscall") + ", " +
                first_line(one.thread, "schedstat") + '\n';
    }
    (void)std::fputs(report.c_str(), stderr);
    std::abort();  // for a core dump
  }

  static std::string first_line(pid_t thread, const char* file) {
    std::ifstream in("/proc/self/task/" + std::to_string(thread) + '/' + file);
    std::string line;
    return std::getline(in, line) ? line : "ended";
  }

  std::vector<Progress> progress_;
  const std::function<std::string()> describe_;
  WaitPost is_over_;
  std::jthread thread_;
};

}  // namespace penstock::test
