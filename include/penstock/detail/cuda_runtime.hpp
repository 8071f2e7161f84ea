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
#include "../status.hpp"
#include "../wait.hpp"
#include "waiter.hpp"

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

/// Null if the driver lacks it. `version` is that of the signature, such as 12000.
template <class Function>
Function* driver_function(const char* name, [[maybe_unused]] unsigned version) noexcept {
  void* address = nullptr;
#if CUDART_VERSION >= 12050
  tolerate(cudaGetDriverEntryPointByVersion(name, &address, version, cudaEnableDefault));
#else
  tolerate(cudaGetDriverEntryPoint(name, &address, cudaEnableDefault));
#endif
  return reinterpret_cast<Function*>(address);
}

// A device's primary context, for threads whose current device is another. Going there and back
// with cudaSetDevice would make a context on theirs, usually GPU 0, at a cost of hundreds of MB.
// The driver's error codes are also the runtime's.
class CudaContext {
 public:
  CudaContext(int device, int device_count) : device_(device) {
    if (device_count == 1) return;
    const auto get_device = driver_function<int(int*, int)>("cuDeviceGet", 12000);
    const auto retain = driver_function<int(void**, int)>("cuDevicePrimaryCtxRetain", 12000);
    push_ = driver_function<int(void*)>("cuCtxPushCurrent", 12000);
    pop_ = driver_function<int(void**)>("cuCtxPopCurrent", 12000);
    if (get_device == nullptr || retain == nullptr || push_ == nullptr || pop_ == nullptr)
      throw CudaError(cudaErrorInsufficientDriver, "cudaGetDriverEntryPoint");
    int handle = 0;
    require(static_cast<cudaError_t>(get_device(&handle, device)), "cuDeviceGet");
    // Kept to the end of the process, as the runtime keeps it.
    require(static_cast<cudaError_t>(retain(&context_, handle)), "cuDevicePrimaryCtxRetain");
  }

  int device() const noexcept { return device_; }
  bool is_only_device() const noexcept { return context_ == nullptr; }
  cudaError_t push() const noexcept { return static_cast<cudaError_t>(push_(context_)); }
  void pop() const noexcept {
    void* popped = nullptr;
    pop_(&popped);
  }

 private:
  int device_;
  void* context_ = nullptr;
  int (*push_)(void*) = nullptr;
  int (*pop_)(void**) = nullptr;
};

// Calls that only queue work on a stream cannot spoil another thread's capture. Allocating,
// querying and waiting can, unless this thread's capture mode is relaxed.
enum class CudaCalls { only_queue_work, any };

// While it lives, this thread's calls go to one device and cannot spoil another thread's capture.
class CudaScope {
 public:
  CudaScope(const CudaContext& context, CudaCalls calls, std::nothrow_t) noexcept
      : context_(context) {
    if (calls == CudaCalls::any) {
      relaxed_ =
          note(cudaThreadExchangeStreamCaptureMode(&mode_), "cudaThreadExchangeStreamCaptureMode");
    }
    if (context.is_only_device()) return;
    int current = 0;
    switched_ = note(cudaGetDevice(&current), "cudaGetDevice") && current != context.device() &&
                note(context.push(), "cuCtxPushCurrent");
  }

  CudaScope(const CudaContext& context, std::nothrow_t) noexcept
      : CudaScope(context, CudaCalls::any, std::nothrow) {}

  // Delegating means that the destructor runs if this throws.
  explicit CudaScope(const CudaContext& context, CudaCalls calls = CudaCalls::any)
      : CudaScope(context, calls, std::nothrow) {
    require(error_, failed_call_);
  }

  CudaScope(const CudaScope&) = delete;
  CudaScope& operator=(const CudaScope&) = delete;

  ~CudaScope() {
    if (switched_) context_.pop();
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

  const CudaContext context_;
  cudaStreamCaptureMode mode_ = cudaStreamCaptureModeRelaxed;
  cudaError_t error_ = cudaSuccess;
  const char* failed_call_ = "";
  bool relaxed_ = false;
  bool switched_ = false;
};

struct DestroyEvent {
  void operator()(cudaEvent_t event) const noexcept { tolerate(cudaEventDestroy(event)); }
};
using CudaEvent = std::unique_ptr<std::remove_pointer_t<cudaEvent_t>, DestroyEvent>;

// Without cudaEventBlockingSync, which makes each record raise an interrupt, waited for or not.
inline CudaEvent make_event() {
  cudaEvent_t event = nullptr;
  require(cudaEventCreateWithFlags(&event, cudaEventDisableTiming), "cudaEventCreateWithFlags");
  return CudaEvent(event);
}

inline bool is_complete(cudaEvent_t event) {
  const cudaError_t code = cudaEventQuery(event);
  if (code == cudaErrorNotReady) return false;
  require(code, "cudaEventQuery");
  return true;
}

/// Polls, since cudaEventSynchronize takes no limit and would spin on such an event.
inline Status await_event(cudaEvent_t event, const Wait& wait = {}) {
  const auto complete = [event] { return is_complete(event); };
  if (complete()) return Status::ok;
  YieldStats yields;
  Condition never_notified(yields, Fence::plain);
  return Waiter(never_notified, wait).poll(complete);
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
