// DataBackend: what DataQueue needs from a device.
//
// A backend's Buffer is the memory of one pooled slot. The queue takes it round this cycle, from
// one thread at a time and under no lock. Different buffers are used at the same time.
//
//   idle()                    polled until true: nothing reads or writes its memory any more
//   fit(bytes, staged)        device() has at least that many bytes; so has host(), if `staged`
//   copy(from, offset, bytes) starts a copy to device() + offset
//   seal()                    there are no more copies for this batch
//   use_on(stream)            work put on the stream from now on runs after the copies
//   end_use()                 idle() stays false until the work now on those streams has run
//
// A slot that is dropped leaves the cycle early. copied() says whether the sealed copies have
// finished, and several threads may ask at once. drain() waits for all started copies, sealed or
// not. The destructor waits until the memory is safe to free.
//
// For DataQueue::reserve_on, a Buffer has two more calls. They stand in for idle() and copy(), and
// the other calls then take that stream's work for the copies.
//
//   follow(stream)            polled until true: the stream's later work may overwrite the memory
//   write_on(stream)          the work put on the stream until seal() writes device()
//
// Both pointers are aligned to column_alignment. Errors are exceptions. A std::logic_error is the
// caller's mistake and changes nothing; any other fails the queue.
#pragma once

#include "detail/language.hpp"  // first

#include <concepts>
#include <cstddef>
#include <string_view>

namespace penstock {

inline constexpr std::size_t column_alignment = 256;

template <class B>
concept DataBackend =
    std::move_constructible<B> &&
    requires {
      typename B::Buffer;
      typename B::Stream;
    } &&
    requires(const B& backend, typename B::Buffer& buffer, typename B::Stream stream,
             const std::byte* from, std::size_t bytes) {
      { B::name } -> std::convertible_to<std::string_view>;
      { B::copies } -> std::convertible_to<bool>;  // false if host() is device()
      backend.check(stream);                       // throws if a batch cannot be used on it
      requires std::constructible_from<typename B::Buffer, const B&>;
      { buffer.host() } -> std::same_as<std::byte*>;
      { buffer.device() } -> std::same_as<std::byte*>;
      { buffer.idle() } -> std::same_as<bool>;
      buffer.fit(bytes, true);
      buffer.copy(from, bytes, bytes);
      buffer.seal();
      { buffer.copied() } -> std::same_as<bool>;
      { buffer.drain() } noexcept;
      buffer.use_on(stream);
      buffer.end_use();
    };

}  // namespace penstock
