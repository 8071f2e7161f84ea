// CudaRecycler: gives GPU memory back once no stream can be using it. It needs penstock-cuda.
//
// A framework does not say which streams it uses foreign memory on: PyTorch's record_stream ignores
// it. So retired memory waits for the work of the whole GPU. Marking that work with an event would
// break a graph capture, so collect() does it, and not the code that happens to drop a tensor. Any
// thread may call anything.
#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <new>
#include <ranges>
#include <tuple>
#include <utility>
#include <vector>

#include "ops/core/origin.hpp"
#include "ops/interop/cuda_device.hpp"
#include "ops/interop/device.hpp"

namespace penstock::ops {

class CudaRecycler : public std::enable_shared_from_this<CudaRecycler> {
 public:
  /// Gives memory back, for reuse after the work so far on this stream.
  using Release = std::move_only_function<void(cudaStream_t)>;

  /// A CudaRecycler must be owned by a std::shared_ptr.
  explicit CudaRecycler(
      CudaBackend backend, RunJob run_job = [](const auto& job) { job(); })
      : backend_(std::move(backend)), run_job_(std::move(run_job)) {
    const auto scope = backend_.scope();
    all_work_ = make_cuda_event();
    const auto current_context =
        CudaBackend::driver_function<int(void**)>("cuCtxGetCurrent", 12000);
    if (current_context == nullptr || current_context(&context_) != 0) record_all_work_ = nullptr;
    stream_ = make_cuda_stream();
    after_all_work_ = make_cuda_stream();
  }
  CudaRecycler(const CudaRecycler&) = delete;
  CudaRecycler& operator=(const CudaRecycler&) = delete;
  ~CudaRecycler() {
    quietly([this] { collect(); });
    quietly([this] {
      all_work_.reset();
      stream_.reset();
      after_all_work_.reset();
    });
  }

  const CudaBackend& backend() const noexcept { return backend_; }

  /// A stream that outlasts the memory, for work on it before its user's streams are known.
  cudaStream_t stream() const noexcept { return stream_.get(); }

  /// Hands over memory whose work has all been queued. Makes no CUDA call before close().
  void retire(Release release) noexcept {
    if (!origin_.is_here()) {  // a forked child can use neither CUDA nor the mutex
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
    mark_all_work();
    for (Release& release : retired) release(after_all_work_.get());
  }

  /// Declares that collect() will not be called again. Memory retired now or later is marked at
  /// once, and released by a job: with its queue gone, releasing frees it, which waits for the GPU.
  void close() noexcept {
    {
      const std::lock_guard lock(mutex_);
      is_closed_ = true;
    }
    std::vector<Release> retired = take_retired();
    if (retired.empty()) return;
    quietly([&] {
      mark_all_work();
      std::unique_lock lock(mutex_);
      marked_.append_range(retired | std::views::as_rvalue);
      if (std::exchange(has_job_, true)) return;
      lock.unlock();
      run_job_([self = shared_from_this()] { self->release_marked(); });
    });
  }

 private:
  std::vector<Release> take_retired() {
    const std::lock_guard lock(mutex_);
    return std::exchange(retired_, {});
  }

  // Orders after_all_work_ after the work so far on every stream.
  void mark_all_work() {
    const std::lock_guard one_at_a_time(marking_);
    // A driver before CUDA 12.5 lacks cuCtxRecordEvent, so the host has to synchronize.
    if (record_all_work_ != nullptr && record_all_work_(context_, all_work_.get()) == 0) {
      check_cuda(cudaStreamWaitEvent(after_all_work_.get(), all_work_.get(), 0),
                 "cudaStreamWaitEvent");
    } else {
      check_cuda(cudaDeviceSynchronize(), "cudaDeviceSynchronize");
    }
  }

  void release_marked() noexcept {
    for (;;) {
      std::unique_lock lock(mutex_);
      std::vector<Release> marked = std::exchange(marked_, {});
      has_job_ = !marked.empty();
      if (!has_job_) return;
      lock.unlock();
      quietly([&] {
        // Waiting inside cudaFree would keep a core busy.
        const CudaEvent done = make_cuda_event();
        check_cuda(cudaEventRecord(done.get(), after_all_work_.get()), "cudaEventRecord");
        (void)backend_.wait(done.get());
        for (Release& release : marked) release(after_all_work_.get());
      });
    }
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
  const RunJob run_job_;
  const Origin origin_;
  int (*record_all_work_)(void*, cudaEvent_t) =
      CudaBackend::driver_function<int(void*, cudaEvent_t)>("cuCtxRecordEvent", 12050);
  void* context_ = nullptr;

  CudaStream stream_;

  std::mutex marking_;
  CudaEvent all_work_;
  CudaStream after_all_work_;

  std::mutex mutex_;
  std::vector<Release> retired_;
  std::vector<Release> marked_;  // since close(), and waiting for the job
  bool has_job_ = false;
  bool is_closed_ = false;
};

}  // namespace penstock::ops
