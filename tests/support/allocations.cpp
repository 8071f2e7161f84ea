#include "support/allocations.hpp"

#include <algorithm>
#include <cstdlib>
#include <new>

namespace penstock::test {
namespace {

thread_local std::size_t made = 0;
thread_local std::size_t doomed = 0;

#ifdef _WIN32
void* take(std::size_t size, std::size_t boundary) noexcept {
  return _aligned_malloc(size, boundary);
}
[[gnu::noinline]] void give_back(void* block) noexcept { _aligned_free(block); }
#else
void* take(std::size_t size, std::size_t boundary) noexcept {
  void* block = nullptr;
  return posix_memalign(&block, boundary, size) == 0 ? block : nullptr;
}
// Inlined, it would show GCC a free() of what new gave.
[[gnu::noinline]] void give_back(void* block) noexcept { std::free(block); }
#endif

void* allocate(std::size_t size, std::align_val_t alignment = std::align_val_t{16}) noexcept {
  constexpr std::size_t more_than_any_test_needs = std::size_t{1}
                                                   << 36U;  // sanitizers abort on such
  if (++made == doomed || size > more_than_any_test_needs) return nullptr;
  return take(std::max<std::size_t>(size, 1),
              std::max(static_cast<std::size_t>(alignment), sizeof(void*)));
}

void* or_throw(void* block) { return block != nullptr ? block : throw std::bad_alloc(); }

}  // namespace

std::size_t allocations() noexcept { return made; }

FailingAllocation::FailingAllocation(std::size_t n) noexcept { doomed = made + n; }
FailingAllocation::~FailingAllocation() { doomed = 0; }

}  // namespace penstock::test

using penstock::test::allocate;
using penstock::test::give_back;
using penstock::test::or_throw;

void* operator new(std::size_t size) { return or_throw(allocate(size)); }
void* operator new(std::size_t size, std::align_val_t to) { return or_throw(allocate(size, to)); }
void* operator new(std::size_t size, const std::nothrow_t&) noexcept { return allocate(size); }
void* operator new(std::size_t size, std::align_val_t to, const std::nothrow_t&) noexcept {
  return allocate(size, to);
}

void operator delete(void* block) noexcept { give_back(block); }
void operator delete(void* block, std::size_t) noexcept { give_back(block); }
void operator delete(void* block, std::align_val_t) noexcept { give_back(block); }
void operator delete(void* block, std::size_t, std::align_val_t) noexcept { give_back(block); }
