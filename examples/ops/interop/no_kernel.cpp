// Replaces normalize_kernel.cu in a build without nvcc.
#include "ops/interop/normalize_kernel.hpp"

namespace penstock::ops {

NormalizeKernel* const normalize_kernel = nullptr;

}  // namespace penstock::ops
