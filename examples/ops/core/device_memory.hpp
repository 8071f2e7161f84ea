// DeviceMemory: a GPU's memory that a batch is being copied to, for code that knows no CUDA.
//
// Any thread may call anything. The memory is reused only once this object is destroyed, and the
// work queued by then on every stream of the GPU has run.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <penstock/wait.hpp>
#include <span>

namespace penstock::ops {

class DeviceMemory {
 public:
  /// A cudaStream_t's value.
  using Stream = std::uintptr_t;

  struct Copy {
    std::shared_ptr<DeviceMemory> memory;
    const std::byte* bytes;
  };

  virtual ~DeviceMemory() = default;

  virtual int index() const noexcept = 0;

  /// Orders the stream's later work after the copy.
  virtual void use_on(Stream stream) = 0;

  /// Blocks until the copy has finished.
  virtual Status wait(const Wait& wait) = 0;

  /// Copies a part of this memory back to the host.
  virtual void read(std::span<const std::byte> part, std::byte* out) = 0;

  /// Copies a part of this memory to a new allocation on the same GPU, after the work so far on
  /// `stream`. Returns nullopt if the GPU has no stream-ordered allocator.
  virtual std::optional<Copy> copy(std::span<const std::byte> part,
                                   std::optional<Stream> stream) = 0;
};

}  // namespace penstock::ops
