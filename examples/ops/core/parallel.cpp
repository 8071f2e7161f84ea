#include "ops/core/parallel.hpp"

#include <algorithm>
#include <atomic>
#include <penstock/task_group.hpp>

namespace penstock::ops {

void Parallel::for_each(std::uint64_t count, const std::function<void(std::uint64_t)>& step) const {
  if (count == 0) return;
  std::atomic<std::uint64_t> next = 0;
  TaskGroup tasks;
  const std::stop_callback on_stop(stop, [&] { tasks.cancel(); });
  const auto work = [&](std::size_t /*worker*/, const std::stop_token& stopped) {
    for (std::uint64_t index = next++; index < count && !stopped.stop_requested(); index = next++)
      step(index);
  };
  tasks.spawn_many("open", std::min<std::uint64_t>(workers, count), work);
  tasks.join();
}

}  // namespace penstock::ops
