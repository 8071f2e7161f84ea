#include "ops/trace/timeline.hpp"

#include <nlohmann/json.hpp>

#include "ops/core/data_error.hpp"
#include "ops/core/text.hpp"
#include "ops/io/files.hpp"

namespace penstock::ops {
namespace {

using Json = nlohmann::json;

Json label(const char* what, int thread, const std::string& name) {
  return {{"ph", "M"}, {"name", what}, {"pid", 1}, {"tid", thread}, {"args", {{"name", name}}}};
}

}  // namespace

Timeline::Timeline(std::filesystem::path file) : path_(std::move(file)), file_(path_) {
  if (!file_) throw DataError(path_, last_error());
  file_ << '[' << label("process_name", 1, "penstock") << std::flush;
}

void Timeline::finish() {
  bool is_whole = true;
  for (Lane& lane : lanes_) {
    const std::lock_guard lock(lane.mutex);
    write(lane);
    is_whole = is_whole && !lane.has_lost_events;
  }
  const std::lock_guard lock(file_mutex_);
  if (!file_.is_open()) return;
  file_ << "]\n";
  file_.close();
  if (!file_ || !is_whole) throw DataError(path_, "the trace could not be written whole");
}

Timeline::Totals Timeline::totals() const {
  Totals totals;
  for (const Lane& lane : lanes_) {
    const std::lock_guard lock(lane.mutex);
    for (const auto& [name, activity] : lane.activities) totals[name] += activity.total;
  }
  return totals;
}

void Timeline::write(Lane& lane) {
  const std::lock_guard lock(file_mutex_);
  if (file_.is_open()) file_ << lane.events << std::flush;
  lane.events.clear();
}

void Timeline::record(int thread, std::string_view activity, Clock::time_point start) noexcept {
  using namespace std::chrono_literals;
  const Clock::time_point end = Clock::now();
  const int id = thread + 2;
  Lane& lane = lanes_[static_cast<std::size_t>(id) % lanes_.size()];
  const std::lock_guard lock(lane.mutex);
  try {
    auto known = lane.activities.find(activity);
    if (known == lane.activities.end()) {
      const std::string name = Json(activity).dump(-1, ' ', false, Json::error_handler_t::replace);
      known = lane.activities.emplace(activity, name).first;
    }
    known->second.total += end - start;
    if (path_.empty()) return;

    if (thread > lane.last_named) {
      lane.last_named = thread;
      const std::string name = thread == consumer ? "consumer" : formatted("worker {}", thread);
      lane.events += ",\n" + label("thread_name", id, name).dump();
    }
    // In microseconds. A Json would take longer to make than the shortest spans last.
    lane.events += ",\n";
    lane.events +=
        formatted(R"({{"ph":"X","name":{},"pid":1,"tid":{},"ts":{}e-3,"dur":{}e-3}})",
                  known->second.quoted_name, id, std::chrono::nanoseconds(start - origin_).count(),
                  std::chrono::nanoseconds(end - start).count());
    if (end - lane.written_at < 100ms) return;
    lane.written_at = end;
    write(lane);
  } catch (...) {
    lane.has_lost_events = true;
  }
}

}  // namespace penstock::ops
