// Batches are written straight into pooled memory. gpu.cpp does the same with a CudaBackend.
#include <numeric>
#include <penstock/penstock.hpp>
#include <print>

int main() {
  penstock::DataQueue<int> batches(2);  // the int travels beside each batch's bytes
  penstock::TaskGroup group;
  group.watch(batches);
  group.spawn("filler", [&] {
    for (int weight = 1; weight <= 10; ++weight) {
      auto slot = batches.reserve({100 * sizeof(int)});
      if (!slot) return;
      std::ranges::iota(slot->host<int>(0), 1);
      if (slot->commit(weight) != penstock::Status::ok) return;
    }
    batches.close();
  });

  int sum = 0;
  while (const auto batch = batches.pop()) {
    for (const int number : batch->device<int>(0)) sum += batch->info() * number;
  }
  group.join();
  std::println("{}", sum);  // 277750
}
