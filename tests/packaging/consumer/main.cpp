// A user's program. It exits with 0 if an item gets through.
#include <penstock/penstock.hpp>

int main() {
  penstock::Queue<int> queue(1);
  penstock::TaskGroup group;
  group.spawn("producer", [&] { return queue.push(42); });
  const auto item = queue.pop();
  group.join();
  return item && *item == 42 ? 0 : 1;
}
