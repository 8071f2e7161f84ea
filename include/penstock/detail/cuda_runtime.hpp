// Checked calls into the CUDA runtime, and owners for its handles. Part of cuda_backend.hpp.
#pragma once

#include <cuda_runtime_api.h>

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <new>
#include <stdexcept>
#include <string>
#include <string_view>
#include <thread>
#include <type_traits>

#include "../backend.hpp"

namespace penstock {

/// A CUDA call failed. what() names the call and the error.
class [[gnu::visibility("default")]] CudaError : public std::runtime_error {
 public:
  /// `call` must be a literal.
  CudaError(cudaError_t code, const char* call, const std::string& cause = {})
      : std::runtime_error("penstock: " + (cause.empty() ? cause : cause + ": ") + call +
                           " failed with " + cudaGetErrorName(code) + " (" +
                           cudaGetErrorString(code) + ")"),
        code_(code),
        call_(call) {}

  cudaError_t code() const noexcept { return code_; }
  std::string_view call() const noexcept { return call_; }

 private:
  cudaError_t code_;
  const char* call_;
};

namespace detail {

/// Whether a call worked. Its failure is not left behind for the user's cudaGetLastError().
inline bool tolerate(cudaError_t code) noexcept {
  if (code != cudaSuccess) (void)cudaGetLastError();
  return code == cudaSuccess;
}

inline void require(cudaError_t code, const char* call) {
  if (!tolerate(code)) throw CudaError(code, call);
}

// While it lives, this thread's calls go to one device and cannot spoil another thread's capture.
class CudaScope {
 public:
  CudaScope(int device, std::nothrow_t) noexcept {
    relaxed_ =
        note(cudaThreadExchangeStreamCaptureMode(&mode_), "cudaThreadExchangeStreamCaptureMode");
    switched_ = note(cudaGetDevice(&previous_), "cudaGetDevice") && previous_ != device &&
                note(cudaSetDevice(device), "cudaSetDevice");
  }

  // Delegating means that the destructor runs if this throws.
  explicit CudaScope(int device) : CudaScope(device, std::nothrow) {
    require(error_, failed_call_);
  }

  CudaScope(const CudaScope&) = delete;
  CudaScope& operator=(const CudaScope&) = delete;

  ~CudaScope() {
    if (switched_) tolerate(cudaSetDevice(previous_));
    if (relaxed_) tolerate(cudaThreadExchangeStreamCaptureMode(&mode_));
  }

 private:
  bool note(cudaError_t code, const char* call) noexcept {
    if (tolerate(code)) return true;
    if (error_ == cudaSuccess) {
      error_ = code;
      failed_call_ = call;
    }
    return false;
  }

  cudaStreamCaptureMode mode_ = cudaStreamCaptureModeRelaxed;
  int previous_ = 0;
  cudaError_t error_ = cudaSuccess;
  const char* failed_call_ = "";
  bool relaxed_ = false;
  bool switched_ = false;
};

struct DestroyEvent {
  void operator()(cudaEvent_t event) const noexcept { tolerate(cudaEventDestroy(event)); }
};
using CudaEvent = std::unique_ptr<std::remove_pointer_t<cudaEvent_t>, DestroyEvent>;

inline CudaEvent make_event(unsigned flags) {
  cudaEvent_t event = nullptr;
  require(cudaEventCreateWithFlags(&event, cudaEventDisableTiming | flags),
          "cudaEventCreateWithFlags");
  return CudaEvent(event);
}

inline bool is_complete(cudaEvent_t event) {
  const cudaError_t code = cudaEventQuery(event);
  if (code == cudaErrorNotReady) return false;
  require(code, "cudaEventQuery");
  return true;
}

/// The legacy stream counts as capturing while any blocking stream is.
inline bool is_capturing(cudaStream_t stream) {
  cudaStreamCaptureStatus status = cudaStreamCaptureStatusNone;
  const cudaError_t code = cudaStreamIsCapturing(stream, &status);
  if (code == cudaErrorStreamCaptureImplicit) return !tolerate(code);
  require(code, "cudaStreamIsCapturing");
  return status != cudaStreamCaptureStatusNone;
}

enum class MemoryKind { pinned, device };

// Memory that only grows, and does not keep its contents when it does.
template <MemoryKind kind>
class CudaMemory {
 public:
  std::size_t size() const noexcept { return size_; }

  std::byte* get() const noexcept {
    const auto address = reinterpret_cast<std::uintptr_t>(block_.get());
    return static_cast<std::byte*>(block_.get()) + (0 - address) % column_alignment;
  }

  void fit(std::size_t bytes) {
    if (bytes <= size_) return;
    size_ = 0;
    if (block_) require(free(block_.release()), pinned ? "cudaFreeHost" : "cudaFree");
    void* block = nullptr;
    if constexpr (pinned) {  // which promises less alignment than a column needs
      require(cudaHostAlloc(&block, bytes + column_alignment, cudaHostAllocPortable),
              "cudaHostAlloc");
    } else {
      require(cudaMalloc(&block, bytes), "cudaMalloc");
    }
    block_.reset(block);
    size_ = bytes;
  }

  void reset() noexcept {
    block_.reset();
    size_ = 0;
  }

 private:
  static constexpr bool pinned = kind == MemoryKind::pinned;

  static cudaError_t free(void* block) noexcept {
    return pinned ? cudaFreeHost(block) : cudaFree(block);
  }

  struct Free {
    void operator()(void* block) const noexcept { tolerate(free(block)); }
  };

  std::unique_ptr<void, Free> block_;
  std::size_t size_ = 0;
};

// Unlike a std::thread::id alone, it is not passed on to a later thread.
struct ThreadIdentity {
  // Inlined, it could answer for the thread that a fiber was on before.
  [[gnu::noinline]] static ThreadIdentity mine() noexcept {
    thread_local const ThreadIdentity self{std::this_thread::get_id(),
                                           std::chrono::steady_clock::now()};
    return self;
  }

  bool operator==(const ThreadIdentity&) const = default;

  std::thread::id id;
  std::chrono::steady_clock::time_point first_seen;
};

}  // namespace detail
}  // namespace penstock
