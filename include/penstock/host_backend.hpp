// HostBackend: the DataQueue backend whose device is the host.
//
// Staging memory is the batch's memory, so nothing is copied after staging, and a batch is whole
// when it is popped. Its memory may be reused as soon as the Batch is gone.
#pragma once

#include "detail/language.hpp"  // first

#include <cstddef>
#include <string_view>

#include "backend.hpp"
#include "detail/storage.hpp"

namespace penstock {

class HostBackend {
 public:
  static constexpr std::string_view name = "host";
  static constexpr bool copies = false;

  struct Stream {};

  void check(Stream) const noexcept {}

  class Buffer {
   public:
    explicit Buffer(const HostBackend&) noexcept {}

    void fit(std::size_t bytes, bool /*staged*/) {
      if (bytes <= size_) return;
      storage_ = detail::Storage(bytes, 1, column_alignment);
      size_ = bytes;
    }

    std::byte* host() const noexcept { return storage_.as<std::byte>(); }
    std::byte* device() const noexcept { return host(); }

    // The host has no copies or streams to wait for.
    bool idle() const noexcept { return true; }
    bool copied() const noexcept { return true; }
    void copy(const std::byte*, std::size_t, std::size_t) noexcept {}
    bool follow(Stream) const noexcept { return true; }
    void write_on(Stream) noexcept {}
    void seal() noexcept {}
    void drain() noexcept {}
    void use_on(Stream) noexcept {}
    void end_use() noexcept {}

   private:
    detail::Storage storage_;
    std::size_t size_ = 0;
  };
};

}  // namespace penstock
