// The simulated GPU's work: what is queued, what it waits for, and what memory it touches.
//
// Nothing runs until the host waits for it, or for something that depends on it. So every order
// that the caller did not ask for goes the wrong way. One thread uses it at a time.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <functional>
#include <list>
#include <map>
#include <span>
#include <string>
#include <utility>
#include <vector>

namespace penstock::sim {

/// A point in the work: for each stream, how many of its steps come before.
using Point = std::map<int, std::uint64_t>;

inline void merge(Point& into, const Point& other) {
  for (const auto& [stream, steps] : other) into[stream] = std::max(into[stream], steps);
}

class Timeline {
 public:
  struct Step {
    std::span<std::byte> to;
    std::span<const std::byte> from;
    std::function<bool()> may_run;      ///< empty for always
    std::function<void()> kernel = {};  ///< empty for a copy
  };

  /// Adds a step to a stream whose work ends at `tail`, and moves that on.
  void add(int stream, Point& tail, Step step) {
    for (const Queued& other : queued_) {
      const bool clash = overlap(step.to, other.step.to) || overlap(step.to, other.step.from) ||
                         overlap(step.from, other.step.to);
      if (clash && !other.is_before(tail))
        faults.emplace_back("two streams use the same memory in no order");
    }
    std::vector<std::byte> source(step.from.begin(), step.from.end());
    if (is_written(step.from)) source.clear();
    queued_.push_back({stream, ++tail[stream], std::move(step), std::move(source)});
  }

  bool has_reached(const Point& point) const {
    return std::ranges::none_of(queued_, [&](const Queued& one) { return one.is_before(point); });
  }

  /// Runs what comes before `point`, and says whether that was all of it.
  bool run_to(const Point& point) {
    for (auto one = queued_.begin(); one != queued_.end();) {
      if (!one->is_before(point)) {
        ++one;
        continue;
      }
      const Step& step = one->step;
      if (step.may_run && !step.may_run()) return false;
      if (!one->source.empty() &&
          std::memcmp(one->source.data(), step.from.data(), step.from.size()) != 0) {
        faults.emplace_back("a copy's source changed before it ran");
      }
      step.kernel ? step.kernel() : void(std::ranges::copy(step.from, step.to.begin()));
      one = queued_.erase(one);
    }
    return true;
  }

  /// This memory is being freed.
  void forget(std::span<const std::byte> memory) {
    const auto uses_it = [&](const Queued& one) {
      return overlap(memory, one.step.to) || overlap(memory, one.step.from);
    };
    if (queued_.remove_if(uses_it) != 0)
      faults.emplace_back("memory was freed while work on it was queued");
  }

  void drop_all() { queued_.clear(); }

  std::vector<std::string> faults;

 private:
  struct Queued {
    bool is_before(const Point& point) const {
      return point.contains(stream) && number <= point.at(stream);
    }

    int stream;
    std::uint64_t number;
    Step step;
    std::vector<std::byte> source;  // as it was when queued, unless earlier work is to write it
  };

  static bool overlap(std::span<const std::byte> one, std::span<const std::byte> other) {
    const std::less<> before;
    return !one.empty() && !other.empty() && before(one.data(), other.data() + other.size()) &&
           before(other.data(), one.data() + one.size());
  }

  bool is_written(std::span<const std::byte> memory) const {
    return std::ranges::any_of(queued_,
                               [&](const Queued& one) { return overlap(memory, one.step.to); });
  }

  std::list<Queued> queued_;  // every step follows those that it depends on
};

}  // namespace penstock::sim
