// Tally: counts work under way, so that any thread can wait for the work so far.
//
// A Tally must outlive its tickets.
#pragma once

#include <cstddef>
#include <deque>
#include <memory>
#include <mutex>
#include <penstock/wait_post.hpp>

namespace penstock::ops {

class Tally {
  // The tickets given out between two marks.
  struct Generation {
    Tally* tally;
    std::size_t tickets = 0;
    std::shared_ptr<WaitPost> ended = nullptr;  // null until the mark that follows them
  };

  struct Leave {
    void operator()(Generation* generation) const noexcept {
      generation->tally->leave(*generation);
    }
  };

 public:
  /// One unit of work, which is counted until the ticket is destroyed.
  using Ticket = std::unique_ptr<Generation, Leave>;

  Ticket enter() {
    const std::lock_guard lock(mutex_);
    if (generations_.empty() || generations_.back().ended) generations_.push_back({this});
    ++generations_.back().tickets;
    return Ticket(&generations_.back());
  }

  /// Returns a WaitPost that is set once every ticket so far is gone. Later ones do not delay it.
  std::shared_ptr<WaitPost> mark() {
    auto post = std::make_shared<WaitPost>();
    const std::lock_guard lock(mutex_);
    if (generations_.empty()) {
      post->set();
      return post;
    }
    if (!generations_.back().ended) generations_.back().ended = post;
    return generations_.back().ended;
  }

  bool is_zero() const {
    const std::lock_guard lock(mutex_);
    return generations_.empty();
  }

  /// Waits until no ticket is left, including those issued meanwhile.
  Status wait_for_zero(const Wait& limit = {}) {
    const Wait wait = limit.started();
    Status status = Status::ok;
    while (status == Status::ok && !is_zero()) status = mark()->wait(wait);
    return status;
  }

 private:
  void leave(Generation& generation) noexcept {
    const std::lock_guard lock(mutex_);
    --generation.tickets;
    for (; !generations_.empty() && generations_.front().tickets == 0; generations_.pop_front()) {
      if (generations_.front().ended) generations_.front().ended->set();
    }
  }

  mutable std::mutex mutex_;
  std::deque<Generation> generations_;  // oldest first, and the first has a ticket
};

}  // namespace penstock::ops
