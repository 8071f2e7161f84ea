// Whether a primitive was cancelled or failed. The first of the two wins.
#pragma once

#include <exception>
#include <mutex>
#include <stdexcept>
#include <utility>

#include "../status.hpp"
#include "system.hpp"

namespace penstock::detail {

/// For fail(): a null error would pass for a cancel.
/// Fails `primitive` with `error`, or cancels it if that is null.
template <class Primitive>
void fail_or_cancel(Primitive& primitive, const std::exception_ptr& error) {
  if (error) {
    primitive.fail(error);
  } else {
    primitive.cancel();
  }
}

inline std::exception_ptr checked_error(std::exception_ptr error) {
  if (!error) throw std::invalid_argument("penstock: fail() needs an exception");
  return error;
}

class StopState {
 public:
  /// A null error cancels. The owner then wakes its sleepers. False if it was stopped already.
  bool stop(std::exception_ptr error) noexcept {
    const std::lock_guard lock(mutex_);
    if (is_stopped()) return false;
    error_ = std::move(error);
    stopped_.store(true, release);
    return true;
  }

  bool is_stopped() const noexcept { return stopped_.load(relaxed); }

  /// Ok, or cancelled, or throws the error.
  Status check() const {
    // Pairs with the release in stop(): `error_` is complete.
    if (!stopped_.load(acquire)) [[likely]]
      return Status::ok;
    if (error_) std::rethrow_exception(error_);
    return Status::cancelled;
  }

  /// Null if cancelled. Only for a thread that stop() happens before.
  std::exception_ptr error() const noexcept { return error_; }

  void reset() noexcept {
    const std::lock_guard lock(mutex_);
    error_ = nullptr;
    stopped_.store(false, relaxed);
  }

 private:
  Atomic<bool> stopped_{false};
  std::exception_ptr error_;
  Mutex mutex_;
};

}  // namespace penstock::detail
