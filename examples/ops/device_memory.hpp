// DeviceMemory: a GPU's memory that a batch is being copied to, for code that knows no CUDA.
//
// Any thread may call anything. The memory is reused only once this is gone, and the work then on
// the streams that it was given has run. Those streams must outlive it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <penstock/wait.hpp>
#include <span>

namespace penstock::ops {

class DeviceMemory {
 public:
  virtual ~DeviceMemory() = default;

  virtual int index() const noexcept = 0;

  /// Orders the stream's later work after the copy. `stream` is a cudaStream_t's value.
  virtual void use_on(std::uintptr_t stream) = 0;

  /// For a user who names no stream: the end of this then waits for the whole device.
  virtual void use_anywhere() noexcept = 0;

  /// Until the copy has finished.
  virtual Status wait(const Wait& wait) = 0;

  /// Copies a part of it back to the host.
  virtual void read(std::span<const std::byte> part, std::byte* out) = 0;
};

}  // namespace penstock::ops
