#include "ops/trace/bottleneck.hpp"

#include <algorithm>
#include <vector>

#include "ops/core/text.hpp"

namespace penstock::ops {

std::string describe_bottleneck(const Timeline::Totals& totals, Timeline::Seconds length) {
  double consumer_blocked = 0;
  double workers_blocked = 0;
  double workers_total = 0;
  std::vector<std::pair<double, std::string>> activities;
  for (const auto& [activity, time] : totals) {
    if (activity == Timeline::waiting_for_a_batch) {
      consumer_blocked = time / length;
      continue;
    }
    workers_total += time.count();
    if (activity == Timeline::waiting_for_a_turn || activity == Timeline::waiting_for_room) {
      workers_blocked += time.count();
    } else {
      activities.emplace_back(time.count(), activity);
    }
  }
  if (activities.empty()) return "bottleneck: none, since nothing was loaded\n";
  std::ranges::sort(activities, std::greater());
  workers_blocked /= workers_total;

  std::string text = formatted("workers: blocked {:.0f}%", 100 * workers_blocked);
  for (const auto& [time, activity] : activities)
    text += formatted(", {} {:.0f}%", activity, 100 * time / workers_total);
  return formatted("{}\nconsumer: blocked {:.0f}%\nbottleneck: {}\n", text, 100 * consumer_blocked,
                   consumer_blocked < workers_blocked ? "consumer" : activities[0].second);
}

}  // namespace penstock::ops
