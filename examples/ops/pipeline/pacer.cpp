#include "ops/pipeline/pacer.hpp"

#include <sys/resource.h>

#include <algorithm>
#include <cmath>
#include <stdexcept>
#include <utility>

#include "ops/core/cores.hpp"

namespace penstock::ops {
namespace {

constexpr double fully_busy = 0.97;  // CPU utilisation

double seconds_in(Pacer::Clock::duration time) noexcept {
  return std::chrono::duration<double>(time).count();
}

double seconds_in(timeval time) noexcept {
  return static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_usec) / 1e6;
}

void add_to_average(double& average, double seconds, std::size_t rows) noexcept {
  const double each = seconds / static_cast<double>(rows);
  average = average == 0 ? each : average + (each - average) / 4;
}

}  // namespace

// More workers help only if cores are idle while the workers sleep inside their loads. They may
// sleep on a lock, such as Python's GIL, and not on storage, so each increase is a trial.
void WorkerCount::update(const Interval& interval) noexcept {
  if (std::exchange(is_settling_, false)) return;
  const double rate = static_cast<double>(interval.rows) / interval.length;
  const double busy = interval.cpu / (interval.length * static_cast<double>(cores_));
  const double busy_before = std::exchange(latest_busy_, busy);
  if (trial_ && !judge_trial(rate, busy)) return;
  if (4 * interval.sleeps < interval.loads) {
    workers_ = std::max(cores_, workers_ / 2);
    return;
  }
  // While the cores stay fully busy, periodically shed workers that noise may have added.
  busy_intervals_ = busy > fully_busy ? busy_intervals_ + 1 : 0;
  if (busy_intervals_ % 32 == 31) workers_ = std::max(cores_, workers_ - workers_ / 4);
  if (pause_ != 0) {
    --pause_;
    return;
  }
  const auto workers = static_cast<double>(workers_);
  // One slightly idle interval may be noise.
  if ((busy > 0.5 ? std::max(busy, busy_before) : busy) > fully_busy) return;
  if (interval.loading < 0.7 * workers * interval.length || workers_ >= most) return;

  const double gain = 1 / std::max(busy, 0.25);
  const auto more = std::min(static_cast<std::size_t>(std::ceil(1.5 * gain * workers)), most);
  // The increase must bring a quarter of its possible gain. The noisy rate gets 10% slack.
  const double needed = 1 + (std::min(gain, static_cast<double>(more) / workers) - 1) / 4;
  trial_ = {workers_, 0.9 * rate * needed, busy * needed};
  workers_ = more;
  is_settling_ = true;
}

// Whether the workers on trial are kept. They get two intervals to reach the targets.
bool WorkerCount::judge_trial(double rate, double busy) noexcept {
  if (rate >= trial_->rate_needed && busy >= trial_->busy_needed) {
    trial_.reset();
    next_pause_ = 2;
    return true;
  }
  if (!std::exchange(trial_->has_failed_once, true)) return false;
  workers_ = trial_->workers_before;
  trial_.reset();
  pause_ = next_pause_;
  next_pause_ = std::min(2 * next_pause_, 256U);
  return false;
}

Pacer::Pacer(std::optional<std::size_t> workers)
    : count_(workers ? *workers : usable_cores()), is_fixed_(workers.has_value()) {
  if (workers == 0U) throw std::invalid_argument("the number of workers must not be 0");
}

std::size_t Pacer::rows_at_once() const noexcept {
  const double aim = std::max(200e-6, 8e-6 * static_cast<double>(workers()));
  const double rows = aim / std::max(load_seconds_ + write_seconds_, 1e-9);
  return std::clamp<std::size_t>(static_cast<std::size_t>(rows), 1, most_at_once_);
}

void Pacer::note_write(std::size_t rows, Clock::duration time) noexcept {
  add_to_average(write_seconds_, seconds_in(time), rows);
}

void Pacer::note_load(std::size_t rows, Clock::time_point start, Clock::time_point end) noexcept {
  add_to_average(load_seconds_, seconds_in(end - start), rows);
  most_at_once_ = std::max(most_at_once_, 4 * rows);
  if (is_fixed_) return;

  interval_.loading += seconds_in(end - start);
  interval_.rows += rows;
  ++interval_.loads;
  interval_.length = seconds_in(end - interval_start_.value_or(end));
  if (interval_start_ && (interval_.length < 0.03 || interval_.loads < 3 * workers())) return;

  rusage usage{};
  ::getrusage(RUSAGE_SELF, &usage);
  const double cpu = seconds_in(usage.ru_utime) + seconds_in(usage.ru_stime);
  const auto sleeps = static_cast<std::uint64_t>(usage.ru_nvcsw);
  interval_.cpu = cpu - std::exchange(cpu_at_start_, cpu);
  interval_.sleeps = sleeps - std::exchange(sleeps_at_start_, sleeps);
  if (interval_start_) count_.update(interval_);
  interval_ = {};
  interval_start_ = end;
}

}  // namespace penstock::ops
