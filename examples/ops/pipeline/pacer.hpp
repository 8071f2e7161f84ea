// Pacer: how many workers a run has, and how many rows each takes at once. Part of the Engine.
//
// It adapts to how long rows take, and never changes a result. One thread at a time calls it.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>

namespace penstock::ops {

/// Decides the number of workers from what they did in an interval. It reads no clock.
class WorkerCount {
 public:
  static constexpr std::size_t most = 256;

  /// Times are in seconds.
  struct Interval {
    double length = 0;
    double loading = 0;  ///< summed over the workers
    double cpu = 0;      ///< of the whole process
    std::uint64_t loads = 0;
    std::uint64_t rows = 0;
    std::uint64_t sleeps = 0;  ///< times that a thread of the process gave up its core
  };

  explicit WorkerCount(std::size_t cores) noexcept : cores_(cores), workers_(cores) {}

  std::size_t workers() const noexcept { return workers_; }
  void update(const Interval& interval) noexcept;

 private:
  // A trial of more workers, which are kept if they reach this row rate and CPU utilisation.
  struct Trial {
    std::size_t workers_before;
    double rate_needed;
    double busy_needed;
    bool has_failed_once = false;
  };

  bool judge_trial(double rate, double busy) noexcept;

  std::size_t cores_;
  std::size_t workers_;
  std::optional<Trial> trial_;
  bool is_settling_ = false;  // the interval began with the previous worker count
  std::uint32_t pause_ = 0;   // intervals until the next trial
  std::uint32_t next_pause_ = 2;
  std::uint32_t busy_intervals_ = 0;  // consecutive intervals with the cores fully busy
  double latest_busy_ = 0;            // CPU utilisation in the previous interval
};

class Pacer {
 public:
  using Clock = std::chrono::steady_clock;

  /// Without `workers`, their number follows the load. Throws std::invalid_argument for 0.
  explicit Pacer(std::optional<std::size_t> workers);

  std::size_t workers() const noexcept { return count_.workers(); }

  /// Enough rows to amortise taking the Engine's lock, and few enough to stay in a core's cache.
  std::size_t rows_at_once() const noexcept;

  void note_load(std::size_t rows, Clock::time_point start, Clock::time_point end) noexcept;
  void note_write(std::size_t rows, Clock::duration time) noexcept;

 private:
  WorkerCount count_;
  bool is_fixed_;
  std::size_t most_at_once_ = 1;  // grows with each load, since the first rows say little
  double load_seconds_ = 0, write_seconds_ = 0;  // per row, as moving averages

  WorkerCount::Interval interval_;
  std::optional<Clock::time_point> interval_start_;
  double cpu_at_start_ = 0;
  std::uint64_t sleeps_at_start_ = 0;
};

}  // namespace penstock::ops
