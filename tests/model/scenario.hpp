// A scenario is a small concurrent program, which the checker runs in many ways.
#pragma once

#include <array>
#include <chrono>
#include <exception>
#include <penstock/detail/system.hpp>
#include <penstock/status.hpp>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "checker/checker.hpp"

namespace penstock::model {

using namespace std::chrono_literals;
using checker::choose;
using detail::StopSource;

struct Scenario {
  std::string name;
  int threads;
  void (*body)();
  bool is_faulty = false;     ///< it tests the checker, which must find the fault
  bool is_large = false;      ///< the exhaustive search must make do with one preemption fewer
  bool is_contended = false;  ///< the primitive starts as contention would leave it
};

/// Of the scenario that is running.
inline std::atomic<bool> is_contended{false};

inline std::vector<Scenario> contended(std::vector<Scenario> some) {
  for (Scenario& one : some) {
    one.is_contended = true;
    one.is_large = true;
  }
  return some;
}

inline std::vector<Scenario>& scenarios() {
  static std::vector<Scenario> all;
  return all;
}

struct Add {
  Add(const std::string& group, const std::vector<Scenario>& some) {
    for (const Scenario& one : some) scenarios().emplace_back(one).name = group + '/' + one.name;
  }
};

inline void expect(bool holds, const char* what, checker::Site site = {}) {
  if (!holds) checker::fail(what, site);
}

inline void expect_ok(Status status, checker::Site site = {}) {
  expect(status == Status::ok, "the call returns ok", site);
}

/// Runs them at once: the first on this thread, each other on a new one.
template <class First, class... Others>
void together(First first, Others... others) {
  (checker::start_thread([](void* it) { (*static_cast<Others*>(it))(); }, &others), ...);
  first();
  checker::join_threads();
}

/// From now on, whoever loses one race has starved.
inline void slow_the_clock() { tick = 1'100'000; }

/// What a call returns, or empty if it throws an Error.
template <class Error, class Call>
Status or_thrown(Call call) {
  try {
    return call();
  } catch (const Error&) {
    return Status::empty;
  }
}

/// An item that counts itself in plain memory, so that a second thread's use of it is a race.
class Counted {
 public:
  explicit Counted(int& alive) noexcept : alive_(&alive) { ++alive; }
  Counted(Counted&& other) noexcept : alive_(std::exchange(other.alive_, nullptr)) {}
  ~Counted() {
    if (alive_ != nullptr) --*alive_;
  }

 private:
  int* alive_;
};

/// Cancels or fails, and knows how calls must then end.
class Stopper {
 public:
  template <class Primitive>
  void stop(Primitive& primitive) const {
    fails_ ? primitive.fail(std::make_exception_ptr(std::bad_exception())) : primitive.cancel();
  }

  /// True if the call worked, and false if it met the stop.
  template <class Call>
  bool survives(Call call, checker::Site site = {}) const {
    const Status status = or_thrown<std::bad_exception>(call);
    expect(status == Status::ok || status == (fails_ ? Status::empty : Status::cancelled),
           "the call works, or reports the stop", site);
    return status == Status::ok;
  }

 private:
  bool fails_ = choose(2) == 1;
};

}  // namespace penstock::model
