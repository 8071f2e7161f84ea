// CudaRecycler: gives GPU memory back once no stream can be using it. It needs penstock-cuda.
//
// A framework does not say which streams it uses foreign memory on: PyTorch's record_stream ignores
// it. So memory that is retired waits for the work of the whole GPU. Marking that work would ruin a
// graph capture, so it is left to collect(), and not done where a tensor happens to be dropped.
// Any thread may call anything.
#pragma once

#include <unistd.h>

#include <functional>
#include <mutex>
#include <new>
#include <tuple>
#include <utility>
#include <vector>

#include "ops/cuda_device.hpp"

namespace penstock::ops {

class CudaRecycler {
 public:
  /// Gives memory back, for reuse after the work so far on this stream.
  using Release = std::move_only_function<void(cudaStream_t)>;

  explicit CudaRecycler(CudaBackend backend) : backend_(std::move(backend)) {
    const auto scope = backend_.scope();
    all_work_ = make_cuda_event();
    const auto current_context =
        CudaBackend::driver_function<int(void**)>("cuCtxGetCurrent", 12000);
    if (current_context == nullptr || current_context(&context_) != 0) record_all_work_ = nullptr;
    check_cuda(cudaStreamCreateWithFlags(&after_all_work_, cudaStreamNonBlocking),
               "cudaStreamCreateWithFlags");
  }
  CudaRecycler(const CudaRecycler&) = delete;
  CudaRecycler& operator=(const CudaRecycler&) = delete;
  ~CudaRecycler() {
    close();
    quietly([this] {
      all_work_.reset();
      (void)cudaStreamDestroy(after_all_work_);
    });
  }

  const CudaBackend& backend() const noexcept { return backend_; }

  /// All work on the memory has been queued. It calls no CUDA unless this is closed.
  void retire(Release release) noexcept {
    if (::getpid() != process_) {  // a forked child can use neither CUDA nor the mutex
      std::ignore = new (std::nothrow) Release(std::move(release));
      return;
    }
    std::unique_lock lock(mutex_);
    retired_.push_back(std::move(release));
    if (!is_closed_) return;
    lock.unlock();
    close();
  }

  /// Releases what was retired, without blocking. Call it where no graph is being captured, such
  /// as when the consumer asks for its next batch.
  void collect() {
    std::vector<Release> retired = take_retired();
    if (retired.empty()) return;
    const auto scope = backend_.scope();
    const std::lock_guard one_at_a_time(collecting_);
    // A driver before CUDA 12.5 can only wait.
    if (record_all_work_ != nullptr && record_all_work_(context_, all_work_.get()) == 0) {
      check_cuda(cudaStreamWaitEvent(after_all_work_, all_work_.get(), 0), "cudaStreamWaitEvent");
    } else {
      check_cuda(cudaDeviceSynchronize(), "cudaDeviceSynchronize");
    }
    for (Release& release : retired) release(after_all_work_);
  }

  /// Nobody will collect any more. What is retired, now or later, waits for the GPU at once.
  void close() noexcept {
    {
      const std::lock_guard lock(mutex_);
      is_closed_ = true;
    }
    std::vector<Release> retired = take_retired();
    if (retired.empty()) return;
    quietly([&] {
      check_cuda(cudaDeviceSynchronize(), "cudaDeviceSynchronize");
      for (Release& release : retired) release(after_all_work_);
    });
  }

 private:
  std::vector<Release> take_retired() {
    const std::lock_guard lock(mutex_);
    return std::exchange(retired_, {});
  }

  template <class Calls>
  void quietly(Calls calls) const noexcept {
    try {
      const auto scope = backend_.scope();
      calls();
    } catch (...) {  // NOLINT(bugprone-empty-catch): the next call for a batch fails too
    }
  }

  const CudaBackend backend_;
  const pid_t process_ = ::getpid();
  int (*record_all_work_)(void*, cudaEvent_t) =
      CudaBackend::driver_function<int(void*, cudaEvent_t)>("cuCtxRecordEvent", 12050);
  void* context_ = nullptr;

  std::mutex collecting_;
  CudaEvent all_work_;
  cudaStream_t after_all_work_ = nullptr;

  std::mutex mutex_;
  std::vector<Release> retired_;
  bool is_closed_ = false;
};

}  // namespace penstock::ops
