// Origin: remembers which process created an object, to detect its use after a fork.
//
// A forked child has none of its parent's threads, and the locks that they held stay held.
#pragma once

#include <cstdint>
#include <memory>
#include <utility>

namespace penstock::ops {

class Origin {
 public:
  Origin() noexcept;

  bool is_here() const noexcept;

  /// In a forked child, throws a std::runtime_error that names `what`.
  void require_here(const char* what) const;

 private:
  std::uint64_t forks_;
};

/// As std::make_shared, but a forked child never destroys the object.
template <class T, class... Args>
std::shared_ptr<T> share_until_fork(Args&&... args) {
  return {new T(std::forward<Args>(args)...), [origin = Origin()](const T* object) {
            if (origin.is_here()) delete object;
          }};
}

}  // namespace penstock::ops
