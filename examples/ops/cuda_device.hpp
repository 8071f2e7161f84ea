// Which GPU a rank takes, and checked CUDA calls. It needs penstock-cuda.
#pragma once

#include <cstdint>
#include <memory>
#include <penstock/cuda_backend.hpp>
#include <type_traits>

#include "ops/launcher.hpp"

namespace penstock::ops {

inline void check_cuda(cudaError_t code, const char* call) {
  if (code != cudaSuccess) throw CudaError(code, call);
}

/// The calling thread's current GPU if that is not the first, and otherwise its local rank's. It
/// makes no context. Throws a CudaError that says what is missing if there is no GPU.
inline int own_gpu() {
  int count = 0;
  if (cudaGetDeviceCount(&count) != cudaSuccess || count == 0) return CudaBackend(0).device();
  int current = 0;
  check_cuda(cudaGetDevice(&current), "cudaGetDevice");
  // Where each rank sees only its own GPU, that is number 0 for all.
  return current != 0 ? current
                      : static_cast<int>(local_rank().index % static_cast<std::uint64_t>(count));
}

struct DestroyCudaEvent {
  void operator()(cudaEvent_t event) const noexcept { (void)cudaEventDestroy(event); }
};
using CudaEvent = std::unique_ptr<std::remove_pointer_t<cudaEvent_t>, DestroyCudaEvent>;

/// On the current device.
inline CudaEvent make_cuda_event() {
  cudaEvent_t event = nullptr;
  check_cuda(cudaEventCreateWithFlags(&event, cudaEventDisableTiming), "cudaEventCreateWithFlags");
  return CudaEvent(event);
}

struct DestroyCudaStream {
  void operator()(cudaStream_t stream) const noexcept { (void)cudaStreamDestroy(stream); }
};
using CudaStream = std::unique_ptr<std::remove_pointer_t<cudaStream_t>, DestroyCudaStream>;

/// On the current device. It does not synchronize with the legacy stream.
inline CudaStream make_cuda_stream() {
  cudaStream_t stream = nullptr;
  check_cuda(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking),
             "cudaStreamCreateWithFlags");
  return CudaStream(stream);
}

}  // namespace penstock::ops
