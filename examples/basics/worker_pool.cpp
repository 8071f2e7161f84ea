// Four workers share the jobs. Closing the queue ends them, and only after the last job.
#include <atomic>
#include <functional>
#include <penstock/penstock.hpp>
#include <print>

int main() {
  std::atomic<int> done = 0;
  penstock::Queue<std::move_only_function<void()>> jobs(16);
  penstock::TaskGroup group;  // declared last, so its threads end before what they use
  group.watch(jobs);          // if a job throws, so does every call on the queue
  group.spawn_many("worker", 4, [&](std::size_t /*worker*/) {
    for (auto& job : jobs) job();
  });

  for (int job = 0; job < 1000; ++job) {
    if (jobs.push([&] { ++done; }) != penstock::Status::ok) break;  // waits while it is full
  }
  jobs.close();
  group.join();                     // rethrows the first exception of any worker
  std::println("{}", done.load());  // 1000
}
