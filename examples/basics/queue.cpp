// One thread makes squares, another adds them up, and an error in either reaches both.
#include <penstock/penstock.hpp>
#include <print>

int main() {
  penstock::Queue<int> queue(16);
  penstock::TaskGroup group;
  group.watch(queue);
  group.spawn("squares", [&] {
    for (int i = 1; i <= 100; ++i) {
      if (queue.push(i * i) != penstock::Status::ok) return;
    }
    queue.close();
  });

  int sum = 0;
  for (const int square : queue) sum += square;  // sleeps while empty, ends at close
  group.join();
  std::println("{}", sum);  // 338350
}
