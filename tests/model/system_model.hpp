// The library's seam, detail/system.hpp, on the checker.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>
#include <mutex>
#include <stop_token>
#include <type_traits>

#include "checker/checker.hpp"

namespace penstock::model {

// What a run has that is no thread's memory. A std::atomic is hidden from the checker.
inline std::atomic<std::int64_t> clock{0};
inline std::atomic<std::int64_t> tick{0};  ///< how long a look at the clock takes
inline std::atomic<bool> has_membarrier{false};

/// Which change made by mutate.py is in force, if any.
inline std::atomic<int> mutant{-1};
inline bool unused_flag = false;

}  // namespace penstock::model

namespace penstock::detail {

using checker::Site;

template <class T>
class Atomic {
 public:
  Atomic(T first) noexcept { checker::create(this, word(first)); }
  Atomic(const Atomic&) = delete;
  Atomic& operator=(const Atomic&) = delete;
  ~Atomic() { checker::destroy(this, {}); }

  T load(std::memory_order order, Site site = {}) const noexcept {
    return value(checker::load(this, parts(order), site));
  }
  void store(T next, std::memory_order order, Site site = {}) noexcept {
    checker::store(this, word(next), parts(order), site);
  }

  T exchange(T next, std::memory_order order, Site site = {}) noexcept {
    return update([=](T) { return next; }, order, site);
  }
  T fetch_add(T more, std::memory_order order, Site site = {}) noexcept {
    return update([=](T old) { return old + more; }, order, site);
  }
  T fetch_or(T bits, std::memory_order order, Site site = {}) noexcept {
    return update([=](T old) { return old | bits; }, order, site);
  }
  T fetch_and(T bits, std::memory_order order, Site site = {}) noexcept {
    return update([=](T old) { return old & bits; }, order, site);
  }

  bool compare_exchange_strong(T& expected, T next, std::memory_order order,
                               Site site = {}) noexcept {
    const T found = value(checker::begin_update(this, parts(order), site));
    if (found == expected) {
      checker::end_update(this, word(next), parts(order), site);
      return true;
    }
    expected = found;
    return false;
  }

 private:
  using Word = std::uint64_t;

  // Each is a static_cast or a reinterpret_cast, as T needs.
  static Word word(T value) noexcept { return (Word)value; }
  static T value(Word word) noexcept { return (T)word; }  // NOLINT(performance-no-int-to-ptr)

  static checker::Order parts(std::memory_order order) noexcept {
    if (order == std::memory_order_seq_cst) checker::fail("seq_cst is not modelled");
    return {order == std::memory_order_acquire || order == std::memory_order_acq_rel,
            order == std::memory_order_release || order == std::memory_order_acq_rel};
  }

  template <class Change>
  T update(Change change, std::memory_order order, Site site) noexcept {
    const T old = value(checker::begin_update(this, parts(order), site));
    checker::end_update(this, word(change(old)), parts(order), site);
    return old;
  }

  [[maybe_unused]] T room_;  // so that it has the real one's size
};

class Mutex {
 public:
  Mutex() noexcept { checker::create(this, 0); }
  Mutex(const Mutex&) = delete;
  Mutex& operator=(const Mutex&) = delete;
  ~Mutex() { checker::destroy(this, {}); }

  void lock(Site site = {}) noexcept { checker::lock(this, site); }
  void unlock(Site site = {}) noexcept { checker::unlock(this, site); }
};

template <class T>
constexpr T real_or_model(T /*in_use*/, T when_checked) noexcept {
  return when_checked;
}

inline Nanos now() noexcept { return model::clock += model::tick; }
inline void yield() noexcept {}
inline void relax() noexcept { model::clock += 6'000; }  // every spin is one look

inline void futex_wait(const Atomic<std::uint32_t>& word, std::uint32_t expected, Nanos nanos,
                       Site site = {}) noexcept {
  if (!checker::futex_wait(&word, expected, nanos != 0, site)) model::clock += nanos;
}
inline void futex_wake(const void* word, Site site = {}) noexcept {
  checker::futex_wake(word, site);
}

inline std::uintptr_t this_thread() noexcept {
  return static_cast<std::uintptr_t>(checker::this_thread()) + 1;
}
inline bool has_heavy_fence() noexcept { return model::has_membarrier; }
inline void light_fence(Site site = {}) noexcept { checker::light_fence(site); }
inline void heavy_fence(Site site = {}) noexcept {
  if (!has_heavy_fence()) checker::fail("there is no heavy fence", site);
  checker::heavy_fence(site);
}

// The one std::stop_source that a scenario may have, with what the standard promises of it.
class StopSource {
 public:
  StopSource() noexcept { the_one = this; }

  std::stop_token token() const noexcept { return real_.get_token(); }

  void request_stop() noexcept {
    const std::lock_guard lock(mutex_);
    requested_.store(true, std::memory_order_release);
    for (const auto& [call, function] : callbacks_) {
      if (call != nullptr) call(function);
    }
  }

 private:
  template <class>
  friend class OnStop;
  friend bool stop_requested(const std::stop_token& token) noexcept;

  struct Callback {
    void (*call)(void*);
    void* function;
  };

  static inline StopSource* the_one = nullptr;

  std::stop_source real_;
  Mutex mutex_;
  Atomic<bool> requested_{false};
  std::array<Callback, 4> callbacks_{};  // one for each thread
};

inline bool stop_requested(const std::stop_token& token) noexcept {
  return token.stop_possible() && StopSource::the_one->requested_.load(std::memory_order_acquire);
}

template <class Function>
class OnStop {
 public:
  OnStop(const std::stop_token& token, Function& function)
      : armed_(token.stop_possible()), index_(this_thread() - 1) {
    if (!armed_) return;
    set({[](void* it) { (*static_cast<Function*>(it))(); }, &function});
    if (stop_requested(token)) function();
  }
  OnStop(const OnStop&) = delete;
  OnStop& operator=(const OnStop&) = delete;
  ~OnStop() {
    if (armed_) set({});
  }

 private:
  void set(StopSource::Callback callback) const noexcept {
    const std::lock_guard lock(StopSource::the_one->mutex_);
    StopSource::the_one->callbacks_[index_] = callback;
  }

  bool armed_;
  std::size_t index_;
};

}  // namespace penstock::detail
