#include "ops/timeline.hpp"

#include <nlohmann/json.hpp>

#include "ops/data_error.hpp"
#include "ops/files.hpp"
#include "ops/text.hpp"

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
  const std::lock_guard lock(mutex_);
  if (!file_.is_open()) return;
  file_ << "]\n";
  file_.close();
  if (!file_) throw DataError(path_, "the trace could not be written whole");
}

Timeline::Totals Timeline::totals() const {
  const std::lock_guard lock(mutex_);
  return totals_;
}

void Timeline::record(int thread, std::string_view activity, Clock::time_point start) noexcept {
  using Micros = std::chrono::duration<double, std::micro>;
  const Clock::duration length = Clock::now() - start;
  const std::lock_guard lock(mutex_);
  try {
    totals_[std::string(activity)] += length;
    if (!file_.is_open()) return;
    const int id = thread + 2;
    if (named_.insert(thread).second) {
      const std::string name = thread == consumer ? "consumer" : formatted("worker {}", thread);
      file_ << ",\n" << label("thread_name", id, name);
    }
    const Json event{{"ph", "X"},
                     {"name", activity},
                     {"pid", 1},
                     {"tid", id},
                     {"ts", Micros(start - origin_).count()},
                     {"dur", Micros(length).count()}};
    file_ << ",\n" << event << std::flush;
  } catch (...) {
    file_.setstate(std::ios::badbit);
  }
}

}  // namespace penstock::ops
