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
  constexpr unsigned values = 1 << 16;
  penstock::DataQueue<int, penstock::CudaBackend> queue(4, penstock::CudaBackend{0});
  cudaStream_t stream = cudaStreamPerThread;
  unsigned long long sum = 0, *total = nullptr;
  check(cudaMalloc(reinterpret_cast<void**>(&total), sizeof sum), "cudaMalloc");
  check(cudaMemsetAsync(total, 0, sizeof sum, stream), "cudaMemsetAsync");

  penstock::TaskGroup group;
  group.watch(queue);
  group.spawn("producer", [&] {
    for (int id = 0; id < 100; ++id) {
      auto slot = queue.reserve({values * sizeof(int)});
      if (!slot) return;
      std::ranges::fill(slot->host<int>(0), id);  // straight into pinned memory
      if (slot->commit(id) != penstock::Status::ok) return;
    }
    queue.close();
  });

  // The host never waits here: each batch's memory is reused only after its kernel has run.
  while (const auto batch = queue.pop(stream)) {
    check(add_up(batch->device<int>(0).data(), values, total, stream), "add_up");
  }
  group.join();
  check(cudaMemcpyAsync(&sum, total, sizeof sum, cudaMemcpyDeviceToHost, stream), "copying");
  check(cudaStreamSynchronize(stream), "cudaStreamSynchronize");
  check(cudaFree(total), "cudaFree");
  std::println("{}", sum);  // 324403200
} catch (const std::exception& error) {
  std::println(stderr, "{}", error.what());
  return 1;
}
