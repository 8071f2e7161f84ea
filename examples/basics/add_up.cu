// The kernel of gpu.cpp. It includes no Penstock header, so any nvcc compiles it.
#include "add_up.hpp"

__global__ void add_each(const int* values, unsigned count, unsigned long long* total) {
  const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) atomicAdd(total, static_cast<unsigned long long>(values[i]));
}

cudaError_t add_up(const int* values, unsigned count, unsigned long long* total,
                   cudaStream_t stream) {
  constexpr unsigned block = 256;
  add_each<<<(count + block - 1) / block, block, 0, stream>>>(values, count, total);
  return cudaGetLastError();
}
