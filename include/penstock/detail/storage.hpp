// Raw aligned memory, and the checks on the sizes that users ask for.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <new>
#include <stdexcept>
#include <string>
#include <type_traits>

namespace penstock::detail {

// A petabyte, or half the address space. Sums of a few such sizes cannot overflow.
inline constexpr std::size_t most_bytes =
    static_cast<std::size_t>(SIZE_MAX > UINT32_MAX ? std::uint64_t{1} << 50 : INT32_MAX);

template <class T>
concept Item = std::is_object_v<T> && !std::is_const_v<T> && !std::is_array_v<T> &&
               std::is_move_constructible_v<T> && std::is_nothrow_destructible_v<T>;

inline std::size_t checked_positive(std::size_t count, const char* what) {
  if (count == 0) throw std::invalid_argument(std::string("penstock: ") + what + " must not be 0");
  return count;
}

[[noreturn, gnu::noinline]] inline void throw_no_such(const char* what, std::size_t index,
                                                      std::size_t count) {
  throw std::out_of_range(std::string("penstock: there is no ") + what + " " +
                          std::to_string(index) + " among " + std::to_string(count));
}

inline std::size_t in_range(std::size_t index, std::size_t count, const char* what) {
  if (index >= count) [[unlikely]]
    throw_no_such(what, index, count);
  return index;
}

[[noreturn]] inline void throw_too_large(std::size_t count, std::size_t size) {
  throw std::length_error("penstock: cannot allocate " + std::to_string(count) +
                          (size == 1 ? "" : " x " + std::to_string(size)) + " bytes");
}

inline std::size_t checked_product(std::size_t count, std::size_t size) {
  if (count > most_bytes / size) throw_too_large(count, size);
  return count * size;
}

constexpr std::size_t round_up(std::size_t size, std::size_t step) noexcept {
  return (size + step - 1) / step * step;
}

class Storage {
 public:
  Storage() noexcept = default;

  Storage(std::size_t count, std::size_t size, std::size_t alignment)
      : bytes_(
            ::operator new(checked_product(count, size), std::align_val_t{alignment}, std::nothrow),
            Free{alignment}) {
    if (!bytes_) throw_too_large(count, size);
  }

  template <class T>
  T* as() const noexcept {
    return static_cast<T*>(bytes_.get());
  }

 private:
  struct Free {
    void operator()(void* bytes) const noexcept {
      ::operator delete(bytes, std::align_val_t{alignment});
    }
    std::size_t alignment;
  };

  std::unique_ptr<void, Free> bytes_;
};

// A fixed number of objects that can be neither copied nor moved.
template <class T>
class Array {
 public:
  template <class... Args>
  explicit Array(std::size_t count, Args&... args)
      : storage_(count, sizeof(T), alignof(T)), count_(count) {
    static_assert(std::is_nothrow_constructible_v<T, Args&...>);
    for (T& element : *this) std::construct_at(&element, args...);
  }
  Array(const Array&) = delete;
  Array& operator=(const Array&) = delete;
  ~Array() { std::destroy(begin(), end()); }

  T* begin() const noexcept { return storage_.as<T>(); }
  T* end() const noexcept { return begin() + count_; }
  T& operator[](std::size_t index) const noexcept { return begin()[index]; }
  std::size_t size() const noexcept { return count_; }

 private:
  Storage storage_;
  std::size_t count_;
};

}  // namespace penstock::detail
