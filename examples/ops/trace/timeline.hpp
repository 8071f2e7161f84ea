// Timeline: what each thread of a pipeline spent its time on.
//
// Any thread may record. The file is in Chrome's trace format, which Perfetto opens. It is written
// as the run goes, and opens even if the run is killed. It then lacks each thread's last 0.1 s.
#pragma once

#include <array>
#include <chrono>
#include <filesystem>
#include <fstream>
#include <map>
#include <mutex>
#include <string>
#include <string_view>

namespace penstock::ops {

class Timeline {
 public:
  using Clock = std::chrono::steady_clock;
  using Seconds = std::chrono::duration<double>;
  using Totals = std::map<std::string, Seconds, std::less<>>;

  static constexpr int consumer = -1;  ///< workers count from 0

  static constexpr std::string_view waiting_for_a_batch = "wait for a batch";
  static constexpr std::string_view waiting_for_a_turn = "wait for a turn";
  static constexpr std::string_view waiting_for_room = "wait for room";

  /// Keeps only the totals, and writes no file.
  Timeline() = default;
  explicit Timeline(std::filesystem::path file);

  /// Ends the file. Throws a DataError if any of it could not be written.
  void finish();

  /// The time spent on each activity, summed over threads.
  Totals totals() const;

  /// Records its own lifetime, if there is a timeline. `activity` must outlive it.
  class Span {
   public:
    Span(Timeline* timeline, int thread, std::string_view activity) noexcept
        : timeline_(timeline), thread_(thread), activity_(activity) {
      if (timeline != nullptr) start_ = Clock::now();
    }
    Span(const Span&) = delete;
    Span& operator=(const Span&) = delete;
    ~Span() {
      if (timeline_ != nullptr) timeline_->record(thread_, activity_, start_);
    }

   private:
    Timeline* timeline_;
    int thread_;
    std::string_view activity_;
    Clock::time_point start_;
  };

 private:
  struct Activity {
    std::string quoted_name;
    Clock::duration total{};
  };

  // Threads record into separate lanes, so that they seldom contend for a lock.
  struct alignas(128) Lane {
    mutable std::mutex mutex;
    std::map<std::string, Activity, std::less<>> activities;
    std::string events;  // not yet in the file
    Clock::time_point written_at;
    int last_named = consumer - 1;  // the highest thread that has its name in the events
    bool has_lost_events = false;
  };

  void record(int thread, std::string_view activity, Clock::time_point start) noexcept;
  void write(Lane& lane);

  const Clock::time_point origin_ = Clock::now();
  const std::filesystem::path path_;
  std::array<Lane, 64> lanes_;
  std::mutex file_mutex_;  // taken after a lane's
  std::ofstream file_;
};

}  // namespace penstock::ops
