// One task throws. That wakes the other, which would wait for ever, and join() rethrows it.
#include <penstock/penstock.hpp>
#include <print>
#include <stdexcept>

int main() {
  penstock::Queue<int> queue(4);
  penstock::TaskGroup group;  // after what it watches
  group.watch(queue);
  group.spawn("consumer", [&] { return queue.pop(); });
  group.spawn("producer", [] { throw std::runtime_error("unreadable"); });
  try {
    group.join();
  } catch (const std::runtime_error& error) {
    std::println("{}", error.what());  // unreadable
  }
}
