#include "feed/report.hpp"

#include <unistd.h>

#include <algorithm>
#include <indicators/progress_bar.hpp>
#include <iostream>
#include <nlohmann/json.hpp>
#include <print>
#include <stdexcept>
#include <utility>

#include "ops/core/text.hpp"

namespace penstock::feed {

namespace option = indicators::option;
using namespace std::chrono_literals;

void say(std::string line) {
  std::ranges::replace_if(
      // A file name may hold control characters.
      line, [](unsigned char byte) { return byte < ' '; }, ' ');
  std::cerr << "penstock-feed: " + ops::without_password(line) + '\n';
}

void print_caches(const std::vector<ops::CacheListing>& caches, bool json) {
  for (const auto& [key, bytes, description] : caches) {
    if (json) {
      const nlohmann::ordered_json line{
          {"key", key.hex()}, {"bytes", bytes}, {"description", description}};
      std::println("{}", line.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace));
    } else {
      std::println("{}{:11.1f} MB  {}", key.hex(), static_cast<double>(bytes) / 1e6, description);
    }
  }
}

Report::Report(std::uint64_t rows_per_epoch, bool json, bool has_cache)
    : rows_per_epoch_(rows_per_epoch), json_(json), has_cache_(has_cache) {
  if (isatty(STDERR_FILENO) != 0) {
    bar_ = std::make_unique<indicators::ProgressBar>(
        option::BarWidth{30}, option::ShowPercentage{true}, option::Stream{std::cerr});
  }
}

Report::~Report() { erase_bar(); }

void Report::start(std::uint64_t epoch, Clock::time_point time) {
  epoch_ = epoch;
  start_ = drawn_at_ = time;
}

void Report::skip(const std::string& reason) {
  erase_bar();
  say("skipped " + reason);
  ++skipped_;
}

void Report::add(const ops::BatchInfo& batch) {
  misses_ += batch.cache_misses;
  rows_ += batch.rows;
  ++batches_;
  if (batch.is_repeat) ++repeated_;
  for (const ops::TensorSpec& column : batch.columns) bytes_ += column.bytes();
  if (bar_ && batch.next.position < rows_per_epoch_ && Clock::now() - drawn_at_ > 100ms)
    draw_bar(batch.next.position);
}

void Report::draw_bar(std::uint64_t position) {
  bar_->set_option(option::PrefixText{ops::formatted("epoch {} ", epoch_)});
  bar_->set_progress(static_cast<std::size_t>(100 * position / rows_per_epoch_));
  bar_is_drawn_ = true;
  drawn_at_ = Clock::now();
}

void Report::erase_bar() {
  if (std::exchange(bar_is_drawn_, false)) std::cerr << "\r\033[K";
}

void Report::end_epoch(const std::optional<std::string>& digest) {
  const Clock::time_point end = Clock::now();
  const double seconds = std::chrono::duration<double>(end - std::exchange(start_, end)).count();
  const double rate = static_cast<double>(rows_) / seconds;
  erase_bar();
  if (json_) {
    nlohmann::ordered_json line{{"epoch", epoch_},     {"rows", rows_},
                                {"batches", batches_}, {"skipped", skipped_},
                                {"seconds", seconds},  {"rows_per_second", rate}};
    if (repeated_ != 0) line["repeated"] = repeated_;
    if (has_cache_) line.update({{"cache_hits", rows_ - misses_}, {"cache_misses", misses_}});
    if (digest) line["digest"] = *digest;
    std::println("{}", line.dump());
  } else {
    std::print("epoch {}: {} rows in {:.4f} s, {:.0f} rows/s, {:.0f} MB/s", epoch_, rows_, seconds,
               rate, static_cast<double>(bytes_) / seconds / 1e6);
    if (skipped_ != 0) std::print(", {} skipped", skipped_);
    if (repeated_ != 0) std::print(", {} repeated", repeated_);
    if (has_cache_) std::print(", {} from the cache", rows_ - misses_);
    if (digest) std::print(", digest {}", *digest);
    std::println();
  }
  if (std::fflush(stdout) != 0) throw std::runtime_error("cannot write to standard output");
  ++epoch_;
  rows_ = batches_ = skipped_ = repeated_ = misses_ = bytes_ = 0;
}

}  // namespace penstock::feed
