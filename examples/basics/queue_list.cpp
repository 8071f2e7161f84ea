// Each worker has a queue of its own, so all items with one key reach the same worker, in order.
#include <array>
#include <penstock/penstock.hpp>
#include <print>

int main() {
  constexpr std::size_t workers = 3;
  penstock::QueueList<int, penstock::Sharing::spsc> inboxes(workers, 8);
  std::array<int, workers> sums{};
  penstock::TaskGroup group;
  group.watch(inboxes);
  for (std::size_t me = 0; me < workers; ++me) {
    group.spawn("worker", [&, me] {
      for (const int number : inboxes[me]) sums[me] += number;
    });
  }

  for (int number = 0; number < 100; ++number) {
    const std::size_t key = static_cast<std::size_t>(number) % workers;
    if (inboxes[key].push(number) != penstock::Status::ok) break;
  }
  inboxes.close();
  group.join();
  std::println("{}", sums[0]);  // 1683
}
