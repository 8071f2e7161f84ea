// CudaBackend: the DataQueue backend for an NVIDIA GPU. It needs the CUDA runtime, but not nvcc.
//
// Copies      Each slot has pinned and device memory. A staged batch goes in one copy, on the
//             backend's own non-blocking stream, which never waits for a consumer.
// Streams     pop(stream) takes any stream of the backend's device, the legacy and per-thread
//             ones too. A null stream is taken as the legacy one, which is right in either
//             default-stream mode. The Batch may end on any thread.
// Threads     Any thread may call, whatever its current device, and keeps that device. No context
//             is made on any device but the backend's.
// Graphs      Another thread's capture is not disturbed. A capturing stream is refused with
//             std::invalid_argument. A Batch must not end while a stream made by the user, on
//             which it was used, is capturing, nor a Slot while the stream that writes it is: that
//             fails the queue.
// Errors      A failed call throws CudaError and fails the queue. Destructors wait for the GPU to
//             finish with their memory, and neither throw nor hang after an error or at exit.
#pragma once

#include "detail/language.hpp"  // first

#include <cuda_runtime_api.h>

#include <algorithm>
#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "backend.hpp"
#include "data_queue.hpp"
#include "detail/cuda_runtime.hpp"

namespace penstock {

class CudaBackend {
  struct Device;

 public:
  static constexpr std::string_view name = "cuda";
  static constexpr bool copies = true;

  using Stream = cudaStream_t;

  CudaBackend() : CudaBackend(0) {}

  /// Throws a CudaError that says whether the driver, a GPU or this index is missing.
  explicit CudaBackend(int device) : device_(std::make_shared<Device>(checked_context(device))) {}

  int device() const noexcept { return device_->context.device(); }

  /// The backend's own stream, which lasts as long as any of its batches. Pop on it when the
  /// consumer's stream is not known yet, and put no long work there.
  Stream copy_stream() const noexcept { return device_->stream; }

  /// While the result lives, this thread's CUDA calls go to the backend's device.
  [[nodiscard]] auto scope() const { return detail::CudaScope(device_->context); }

  /// Waits for an event of the backend's device, without keeping a core busy.
  Status wait(cudaEvent_t event, const Wait& limit = {}) const {
    const detail::CudaScope scope(device_->context);
    return detail::await_event(event, limit);
  }

  /// A function of the driver's, or null if it lacks it. `version` is the signature's, such as
  /// 12050.
  template <class Function>
  static Function* driver_function(const char* symbol, unsigned version) noexcept {
    return detail::driver_function<Function>(symbol, version);
  }

  void check(Stream stream) const {
    const auto scope = device_->queueing();
    if (detail::is_capturing(explicitly(stream))) {
      throw std::invalid_argument(
          "penstock: a batch cannot be used on a stream that is capturing a CUDA graph; "
          "copy it into the graph's input before the capture or the launch");
    }
  }

  class Buffer {
   public:
    explicit Buffer(const CudaBackend& backend) : device_(backend.device_) {
      const detail::CudaScope scope(device_->context);
      copied_ = detail::make_event();
      uses_.emplace_back();
    }

    Buffer(const Buffer&) = delete;
    Buffer& operator=(const Buffer&) = delete;

    ~Buffer() {
      const detail::CudaScope scope(device_->context, std::nothrow);
      drain();
      if (lost_track_ || !await_uses()) detail::tolerate(cudaDeviceSynchronize());
      // Freed here, and not as members, to be inside the scope.
      uses_.clear();
      copied_.reset();
      host_.reset();
      memory_.reset();
    }

    std::byte* host() const noexcept { return host_.get(); }
    std::byte* device() const noexcept { return memory_.get(); }

    bool idle() {
      if (used_ == 0 && !in_flight_) return true;
      const detail::CudaScope scope(device_->context);
      // Each stream waited for the copy, so its event stands for both.
      if (used_ == 0 && !detail::is_complete(copied_.get())) return false;
      for (; used_ != 0; --used_) {
        Use& use = uses_[used_ - 1];
        if (!ensure_recorded(use) || !detail::is_complete(use.done.get())) return false;
      }
      in_flight_ = false;
      return true;
    }

    void fit(std::size_t bytes, bool staged) {
      if (bytes <= memory_.size() && (!staged || bytes <= host_.size())) return;
      const detail::CudaScope scope(device_->context);
      memory_.fit(bytes);
      if (staged) host_.fit(bytes);
    }

    void copy(const std::byte* from, std::size_t offset, std::size_t bytes) {
      if (bytes == 0) return;
      const auto scope = device_->queueing();
      writer_.reset();
      in_flight_ = true;
      sealed_ = false;
      detail::require(
          cudaMemcpyAsync(device() + offset, from, bytes, cudaMemcpyHostToDevice, device_->stream),
          "cudaMemcpyAsync");
    }

    bool follow(Stream stream) {
      if (!in_flight_) return true;
      const auto scope = device_->queueing();
      if (used_ == 0) order_after(copied_, stream);
      for (Use& use : uses()) {
        if (!ensure_recorded(use)) return false;
        order_after(use.done, stream);
      }
      return true;
    }

    void write_on(Stream stream) noexcept {
      writer_ = Target::of(stream);
      used_ = 0;
      in_flight_ = true;
      sealed_ = false;
    }

    void seal() {
      if (!in_flight_) return;
      sealed_ = false;
      const auto scope = device_->queueing();
      const Stream stream = writer_ ? writer_->reachable() : device_->stream;
      if (writer_ && detail::is_capturing(stream)) throw ended_in_capture("Slot");
      detail::require(cudaEventRecord(copied_.get(), stream), "cudaEventRecord");
      sealed_ = true;
    }

    bool copied() const {
      if (!in_flight_) return true;
      const detail::CudaScope scope(device_->context);
      return detail::is_complete(copied_.get());
    }

    void drain() noexcept {
      if (!in_flight_) return;
      const detail::CudaScope scope(device_->context, std::nothrow);
      if (sealed_ && awaited(copied_)) return;
      if (writer_) {
        lost_track_ = true;
      } else {
        detail::tolerate(cudaStreamSynchronize(device_->stream));
      }
    }

    void use_on(Stream stream) {
      if (!in_flight_) return;  // a batch without bytes
      const Target target = Target::of(stream);
      if (std::ranges::contains(uses(), target, &Use::target)) return;
      const auto scope = device_->queueing();
      if (used_ == uses_.size()) uses_.emplace_back();
      order_after(copied_, target.stream);
      uses_[used_].target = target;
      uses_[used_].recorded = false;
      ++used_;
    }

    void end_use() {
      if (used_ == 0) return;
      lost_track_ = true;  // unless every record works: later, the streams may be gone
      const auto scope = device_->queueing();
      for (Use& use : uses()) record(use);
      lost_track_ = false;
    }

   private:
    // A stream, as one thread named it.
    struct Target {
      static Target of(Stream named) noexcept {
        return {explicitly(named), detail::ThreadIdentity::mine()};
      }

      // Another thread's per-thread stream has no handle here. The legacy stream waits for it.
      Stream reachable() const noexcept {
        const bool foreign =
            stream == cudaStreamPerThread && thread != detail::ThreadIdentity::mine();
        return foreign ? cudaStreamLegacy : stream;
      }

      bool operator==(const Target&) const = default;

      Stream stream = nullptr;
      detail::ThreadIdentity thread;
    };

    struct Use {
      Target target;
      detail::CudaEvent done = detail::make_event();
      bool recorded = false;
    };

    std::span<Use> uses() noexcept { return std::span(uses_).first(used_); }

    static void order_after(const detail::CudaEvent& event, Stream stream) {
      detail::require(cudaStreamWaitEvent(explicitly(stream), event.get(), 0),
                      "cudaStreamWaitEvent");
    }

    // Waits for an event. Returns false if the wait failed.
    static bool awaited(const detail::CudaEvent& event) noexcept {
      try {
        return detail::await_event(event.get()) == Status::ok;
      } catch (...) {
        return false;
      }
    }

    static CudaError ended_in_capture(const std::string& what) {
      return {cudaErrorStreamCaptureUnsupported, "cudaEventRecord",
              "a " + what + " ended while its stream was capturing a graph"};
    }

    // Records the use's event on its stream. Returns false if that has to be tried again later.
    static bool record(Use& use) {
      const Stream stream = use.target.reachable();
      if (detail::is_capturing(stream)) {
        // The default streams never go away, and a later record covers their earlier work.
        if (stream == cudaStreamLegacy || stream == cudaStreamPerThread) return false;
        throw ended_in_capture("Batch");
      }
      detail::require(cudaEventRecord(use.done.get(), stream), "cudaEventRecord");
      use.recorded = true;
      return true;
    }

    static bool ensure_recorded(Use& use) { return use.recorded || record(use); }

    // Waits for every use's event, and returns false if a wait failed. A use on a default stream
    // that is being captured has no event: the cudaFree that follows waits for the whole device.
    bool await_uses() noexcept {
      try {
        return std::ranges::all_of(
            uses(), [](Use& use) { return !ensure_recorded(use) || awaited(use.done); });
      } catch (...) {
        return false;
      }
    }

    std::shared_ptr<const Device> device_;
    detail::CudaMemory<detail::MemoryKind::pinned> host_;
    detail::CudaMemory<detail::MemoryKind::device> memory_;
    detail::CudaEvent copied_;
    std::optional<Target> writer_;  // the stream that writes the memory, in place of copies
    std::vector<Use> uses_;         // the events are kept from batch to batch
    std::size_t used_ = 0;          // how many of `uses_` this batch has
    bool in_flight_ = false;        // writing has started, and the buffer has not been idle since
    bool sealed_ = false;           // `copied_` stands for all of that writing
    bool lost_track_ = false;
  };

 private:
  struct Device {
    explicit Device(const detail::CudaContext& its) : context(its) {
      const detail::CudaScope scope(context);
      detail::require(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking),
                      "cudaStreamCreateWithFlags");
    }
    Device(const Device&) = delete;
    Device& operator=(const Device&) = delete;
    ~Device() {
      const detail::CudaScope scope(context, std::nothrow);
      detail::tolerate(cudaStreamDestroy(stream));
    }

    detail::CudaScope queueing() const {
      return detail::CudaScope(context, detail::CudaCalls::only_queue_work);
    }

    detail::CudaContext context;
    cudaStream_t stream = nullptr;
  };

  // Maps a null stream to the legacy one. Per-thread streams synchronise with that, so it is safe
  // whichever default stream was meant.
  static Stream explicitly(Stream stream) noexcept {
    return stream == nullptr ? cudaStreamLegacy : stream;
  }

  static detail::CudaContext checked_context(int index) {
    int count = 0;
    cudaError_t error = cudaGetDeviceCount(&count);
    if (error == cudaSuccess && count == 0) error = cudaErrorNoDevice;
    if (!detail::tolerate(error)) {
      int version = 0;
      const bool has_driver = error != cudaErrorStubLibrary &&
                              detail::tolerate(cudaDriverGetVersion(&version)) && version != 0;
      throw CudaError(error, "cudaGetDeviceCount",
                      error == cudaErrorNoDevice ? "no GPU was found"
                      : !has_driver              ? "no NVIDIA driver is installed"
                      : error == cudaErrorInsufficientDriver
                          ? "the NVIDIA driver is too old for this CUDA runtime"
                          : "no GPU can be used");
    }
    if (index < 0 || index >= count) {
      throw CudaError(cudaErrorInvalidDevice, "cudaSetDevice",
                      "there is no device index " + std::to_string(index) + " among " +
                          std::to_string(count) + (count == 1 ? " GPU" : " GPUs"));
    }
    return {index, count};
  }

  std::shared_ptr<const Device> device_;
};

}  // namespace penstock
