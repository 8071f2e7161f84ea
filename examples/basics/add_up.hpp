// Launches the kernel of gpu.cpp. Both nvcc and the C++23 compiler read this file.
#pragma once

#include <cuda_runtime_api.h>

cudaError_t add_up(const int* values, unsigned count, unsigned long long* total,
                   cudaStream_t stream);
