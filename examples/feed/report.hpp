// What penstock-feed prints: a line for each epoch, and a progress bar on a terminal.
#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "ops/cache/cache_place.hpp"
#include "ops/pipeline/channel.hpp"

namespace indicators {
class ProgressBar;
}

namespace penstock::feed {

/// One line on standard error.
void say(std::string line);

void print_caches(const std::vector<ops::CacheListing>& caches, bool json);

class Report {
 public:
  Report(std::uint64_t rows_per_epoch, bool json, bool has_cache);
  Report(const Report&) = delete;
  Report& operator=(const Report&) = delete;
  ~Report();

  /// Starts the first epoch's clock.
  void start(std::uint64_t epoch, std::chrono::steady_clock::time_point time);

  void skip(const std::string& reason);
  void add(const ops::BatchInfo& batch);
  void end_epoch(const std::optional<std::string>& digest);

 private:
  using Clock = std::chrono::steady_clock;

  void draw_bar(std::uint64_t position);
  void erase_bar();

  std::uint64_t rows_per_epoch_;
  bool json_;
  bool has_cache_;
  std::unique_ptr<indicators::ProgressBar> bar_;
  bool bar_is_drawn_ = false;
  Clock::time_point start_ = Clock::now();
  Clock::time_point drawn_at_ = start_;
  std::uint64_t epoch_ = 0;
  std::uint64_t rows_ = 0;
  std::uint64_t batches_ = 0;
  std::uint64_t skipped_ = 0;
  std::uint64_t repeated_ = 0;
  std::uint64_t misses_ = 0;
  std::uint64_t bytes_ = 0;
};

}  // namespace penstock::feed
