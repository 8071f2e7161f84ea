// The iterator behind every range-for. It pops an item only when that item is asked about.
#pragma once

#include <cstddef>
#include <iterator>

#include "../status.hpp"
#include "outcome.hpp"

namespace penstock::detail {

// `Source::pop()` blocks, and gives a Result<T>.
template <class Source, class T>
class PopIterator {
 public:
  using iterator_concept = std::input_iterator_tag;
  using value_type = T;
  using difference_type = std::ptrdiff_t;

  explicit PopIterator(Source& source) noexcept : source_(&source) {}

  T& operator*() const { return current().value(); }
  T* operator->() const { return std::addressof(**this); }

  PopIterator& operator++() {
    if (current()) current_ = Status::empty;
    return *this;
  }
  void operator++(int) { ++*this; }

  bool operator==(std::default_sentinel_t) const { return !current(); }

 private:
  Result<T>& current() const {
    if (current_.status() == Status::empty)
      (void)attempt_into(current_, [this] { return source_->pop(); });
    if (current_.status() == Status::cancelled) throw Cancelled();
    return current_;
  }

  Source* source_;
  mutable Result<T> current_{Status::empty};
};

}  // namespace penstock::detail
