// Runs the CUDA tests on a GPU. Without one, it exits with the code that means "skipped".
#include <catch2/catch_session.hpp>
#include <iostream>

#include "cuda/cuda_rig.hpp"
#include "support/check.hpp"
#include "support/threads.hpp"

namespace penstock::test {

void begin_test() { cuda(cudaSetDevice(0)); }

void end_test() { CHECK(cudaDeviceSynchronize() == cudaSuccess); }

void hold_until(cudaStream_t stream, const std::shared_ptr<std::atomic<bool>>& open) {
  using Flag = std::shared_ptr<std::atomic<bool>>;
  const auto block = [](void* argument) {
    const std::unique_ptr<Flag> flag(static_cast<Flag*>(argument));
    await([&] { return (*flag)->load(); });
  };
  cuda(cudaLaunchHostFunc(stream, block, new Flag(open)));
}

}  // namespace penstock::test

int main(int argc, char** argv) {
  try {
    const penstock::CudaBackend probe;
  } catch (const std::exception& error) {
    std::cout << "needs a GPU: " << error.what() << '\n';
    return 77;
  }
  return Catch::Session().run(argc, argv);
}
