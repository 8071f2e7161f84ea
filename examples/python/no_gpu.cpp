// What takes gpu_run.cpp's place in a build without the CUDA toolkit.
#include "python/run.hpp"

namespace penstock::python {

namespace {

std::runtime_error no_cuda() {
  return std::runtime_error(
      "penstock was built without CUDA; install the toolkit, set CUDA_HOME and build it again");
}

}  // namespace

int own_gpu() { throw no_cuda(); }

StartRun runs_on_gpu(int /*index*/) { throw no_cuda(); }

}  // namespace penstock::python
