// Four threads sleep until a table is ready, and then read it without a lock.
#include <atomic>
#include <penstock/penstock.hpp>
#include <print>
#include <vector>

int main() {
  std::vector<int> table;
  std::atomic<int> sum = 0;
  penstock::WaitPost ready;
  penstock::TaskGroup group;
  group.watch(ready);
  for (std::size_t me = 0; me < 4; ++me) {
    group.spawn("reader", [&, me] {
      if (ready.wait() == penstock::Status::ok) sum += table[me];
    });
  }

  table = {1, 20, 300, 4000};
  ready.set();
  group.join();
  std::println("{}", sum.load());  // 4321
}
