// SharedLoop: a loop whose steps are run by its owner, and by any thread that comes to help.
//
// Each step runs once, and none after finish() has returned, so a helper may come at any time.
#pragma once

#include <atomic>
#include <cstddef>
#include <functional>
#include <penstock/wait_post.hpp>
#include <utility>

namespace penstock::ops {

class SharedLoop {
 public:
  /// `steps` is at least 1, and `step` does not throw.
  SharedLoop(std::size_t steps, std::function<void(std::size_t)> step) noexcept
      : steps_(steps), step_(std::move(step)) {}

  /// Runs steps until none is left to start.
  void help() noexcept {
    for (std::size_t index = started_++; index < steps_; index = started_++) {
      step_(index);
      if (++finished_ == steps_) done_.set();
    }
  }

  /// Helps, and waits for the steps that others have started.
  void finish() {
    help();
    (void)done_.wait();
  }

 private:
  const std::size_t steps_;
  const std::function<void(std::size_t)> step_;
  std::atomic<std::size_t> started_ = 0;
  std::atomic<std::size_t> finished_ = 0;
  WaitPost done_;
};

}  // namespace penstock::ops
