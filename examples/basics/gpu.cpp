// A kernel consumes each batch while the next ones are being filled and copied.
#include <algorithm>
#include <penstock/cuda_backend.hpp>
#include <penstock/task_group.hpp>
#include <print>

#include "add_up.hpp"

void check(cudaError_t code, const char* call) {
  if (code != cudaSuccess) throw penstock::CudaError(code, call);
}

int main() try {
  constexpr unsigned batches = 100, values = 1 << 20;
  penstock::DataQueue<int, penstock::CudaBackend> queue(4, penstock::CudaBackend{0});
  unsigned long long* total = nullptr;
  check(cudaMallocManaged(reinterpret_cast<void**>(&total), sizeof *total), "cudaMallocManaged");
  *total = 0;

  penstock::TaskGroup group;
  group.watch(queue);
  group.spawn("producer", [&] {
    for (int id = 0; id < int{batches}; ++id) {
      auto slot = queue.reserve({values * sizeof(int)});
      if (!slot) return;
      std::ranges::fill(slot->host<int>(0), id);  // straight into pinned memory
      if (slot->commit(id) != penstock::Status::ok) return;
    }
    queue.close();
  });

  // The host never waits here: each batch's memory is reused only after its kernel has run.
  while (const auto batch = queue.pop(cudaStreamPerThread)) {
    check(add_up(batch->device<int>(0).data(), values, total, cudaStreamPerThread), "add_up");
  }
  group.join();
  check(cudaStreamSynchronize(cudaStreamPerThread), "cudaStreamSynchronize");

  const unsigned long long sum = *total, expected = 1ULL * values * batches * (batches - 1) / 2;
  std::println("the GPU added up {}, of {}", sum, expected);
  check(cudaFree(total), "cudaFree");
  return sum == expected ? 0 : 1;
} catch (const std::exception& error) {
  std::println(stderr, "{}", error.what());
  return 1;
}
