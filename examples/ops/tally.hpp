// Tally: counts work under way, so that any thread can wait until there is none.
//
// It must outlive its tickets.
#pragma once

#include <cstddef>
#include <memory>
#include <mutex>
#include <penstock/wait_post.hpp>

namespace penstock::ops {

class Tally {
  struct Leave {
    void operator()(Tally* tally) const noexcept {
      const std::lock_guard lock(tally->mutex_);
      if (--tally->count_ == 0) tally->zero_.set();
    }
  };

 public:
  /// Counts for as long as it lives.
  using Ticket = std::unique_ptr<Tally, Leave>;

  Tally() noexcept { zero_.set(); }

  Ticket enter() {
    const std::lock_guard lock(mutex_);
    if (count_++ == 0) zero_.clear();
    return Ticket(this);
  }

  bool is_zero() const noexcept { return zero_.is_set(); }
  Status wait_for_zero(const Wait& wait = {}) { return zero_.wait(wait); }

 private:
  std::mutex mutex_;
  std::size_t count_ = 0;
  WaitPost zero_;
};

}  // namespace penstock::ops
