// Shows the checker every plain memory access of the unchanged library.
//
// Scenarios are compiled with -fsanitize=thread but linked with this in place of its runtime.
#include <malloc.h>

#include <cstdint>
#include <cstdlib>
#include <new>

#include "checker.hpp"

namespace {

void touch_each(const char* start, std::size_t bytes, bool writes, const void* caller) {
  for (std::size_t i = 0; i < bytes; ++i) checker::touch(start + i, writes, caller);
}

void* allocated(void* block) { return block != nullptr ? block : throw std::bad_alloc(); }

// The next owner of this memory is not in a race with the last.
void give_back(void* block) noexcept {
  checker::forget(block, malloc_usable_size(block));
  std::free(block);
}

}  // namespace

void* operator new(std::size_t bytes) { return allocated(std::malloc(bytes + 1)); }
void operator delete(void* block) noexcept { give_back(block); }
void operator delete(void* block, std::size_t /*bytes*/) noexcept { give_back(block); }
void operator delete(void* block, std::align_val_t /*alignment*/) noexcept { give_back(block); }

#define CALLER __builtin_return_address(0)

#define PLAIN(bytes)                                                       \
  void __tsan_read##bytes(void* at) { checker::touch(at, false, CALLER); } \
  void __tsan_write##bytes(void* at) { checker::touch(at, true, CALLER); }

// These are std::atomics outside the seam: hints and reference counts. They order nothing here.
#define ATOMIC(bits)                                                                       \
  using Word##bits = std::uint##bits##_t;                                                  \
  Word##bits __tsan_atomic##bits##_load(Word##bits* at, int) { return *at; }               \
  void __tsan_atomic##bits##_store(Word##bits* at, Word##bits value, int) { *at = value; } \
  Word##bits __tsan_atomic##bits##_fetch_add(Word##bits* at, Word##bits value, int) {      \
    return __atomic_fetch_add(at, value, __ATOMIC_RELAXED);                                \
  }                                                                                        \
  Word##bits __tsan_atomic##bits##_fetch_sub(Word##bits* at, Word##bits value, int) {      \
    return __atomic_fetch_sub(at, value, __ATOMIC_RELAXED);                                \
  }

// NOLINTBEGIN(bugprone-reserved-identifier,misc-use-internal-linkage): the compiler's names
extern "C" {
PLAIN(1)
PLAIN(2)
PLAIN(4)
PLAIN(8)
PLAIN(16)
ATOMIC(8)
ATOMIC(32)
ATOMIC(64)
bool __tsan_atomic64_compare_exchange_strong(Word64* at, Word64* expected, Word64 value,
                                             int /*order*/, int /*order_on_failure*/) {
  return __atomic_compare_exchange_n(at, expected, value, false, __ATOMIC_RELAXED,
                                     __ATOMIC_RELAXED);
}
void __tsan_read_range(char* at, std::size_t bytes) { touch_each(at, bytes, false, CALLER); }
void __tsan_write_range(char* at, std::size_t bytes) { touch_each(at, bytes, true, CALLER); }
void __tsan_vptr_update(void* /*at*/, void* /*table*/) {}
void __tsan_init() {}
}
// NOLINTEND(bugprone-reserved-identifier,misc-use-internal-linkage)
