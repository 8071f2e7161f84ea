// What takes gpu_run.cpp's place in a build without the CUDA toolkit.
#include "python/run.hpp"

namespace penstock::python {

StartRun runs_on_gpu(int /*index*/) {
  throw std::runtime_error(
      "penstock was built without CUDA; install the toolkit, set CUDA_HOME and build it again");
}

int current_gpu() { return 0; }

}  // namespace penstock::python
