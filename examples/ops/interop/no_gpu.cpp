// Replaces gpu.cpp in a build without the CUDA toolkit.
#include <stdexcept>

#include "ops/interop/device.hpp"

namespace penstock::ops {
namespace {

std::runtime_error no_cuda() {
  return std::runtime_error(
      "Penstock was built without CUDA; install the toolkit, set CUDA_HOME and build it again");
}

}  // namespace

int own_gpu() { throw no_cuda(); }

// NOLINTNEXTLINE(performance-unnecessary-value-param): gpu.cpp keeps it
std::shared_ptr<Device> gpu_device(int /*index*/, RunJob /*run_job*/) { throw no_cuda(); }

}  // namespace penstock::ops
