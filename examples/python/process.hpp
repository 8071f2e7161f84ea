// What C++ threads need to live in a Python process: its forks, its exit, its GIL and Ctrl-C.
//
// Unless it says otherwise, a function here is called with the GIL.
#pragma once

#include <Python.h>

#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <penstock/wait.hpp>
#include <stdexcept>
#include <stop_token>
#include <utility>

#include "ops/core/origin.hpp"

namespace penstock::python {

/// Thrown when a signal handler has raised. The Python error that is set is the one to raise.
struct Interrupted : std::exception {};

struct TimedOut : std::runtime_error {
  TimedOut() : std::runtime_error("the result did not arrive in time") {}
};

using ops::Origin;

void watch_forks();

/// Its stop is requested as the interpreter begins to exit. Owners of threads stop them in a stop
/// callback.
std::stop_token exit_token() noexcept;

/// For atexit: requests a stop on exit_token(), and waits for callbacks and background jobs.
void prepare_to_exit();

/// Whether another thread has begun the exit, so that this one should end quietly.
bool is_left_behind() noexcept;

/// Runs a call into Python that never throws. If Python ends this thread there, as it does to those
/// that want the GIL while it exits, the thread sleeps for good: unwinding would abort the process.
void guard_against_exit(const std::function<void()>& call) noexcept;

class WithoutGil {
 public:
  WithoutGil() noexcept : state_(PyEval_SaveThread()) {}
  WithoutGil(const WithoutGil&) = delete;
  WithoutGil& operator=(const WithoutGil&) = delete;
  ~WithoutGil() {
    guard_against_exit([this] { PyEval_RestoreThread(state_); });
  }

 private:
  PyThreadState* state_;
};

/// Holds the GIL for a scope. Any thread may use it, whether or not it has the GIL already.
class WithGil {
 public:
  WithGil() noexcept {
    guard_against_exit([this] { state_ = PyGILState_Ensure(); });
  }
  WithGil(const WithGil&) = delete;
  WithGil& operator=(const WithGil&) = delete;
  ~WithGil() { PyGILState_Release(state_); }

 private:
  PyGILState_STATE state_{};
};

/// Makes a C++ thread keep its Python thread state, such as a threading.local's, from one WithGil
/// to the next. Call it without the GIL.
void keep_thread_state() noexcept;

using Timeout = std::optional<double>;  ///< in seconds
using Attempt = std::function<Status(const Wait&)>;

/// Repeats `attempt` until it says something else than timeout. It blocks without the GIL, and
/// runs signal handlers in between. Throws Interrupted, TimedOut or Cancelled.
Status await(const Attempt& attempt, Timeout timeout = std::nullopt);

/// Runs `work` on a thread of its own, and waits as await() does. If that is interrupted, the
/// token is stopped and the work is left to end by itself, so it must own all that it uses.
void run_interruptibly(std::function<void(std::stop_token)> work);

/// Runs `end` on a thread of its own, and waits for it no longer than `timeout`.
void destroy_in_background(const std::function<void()>& end,
                           std::chrono::milliseconds timeout = std::chrono::seconds(1)) noexcept;

/// Runs `job` on a new thread, which the interpreter's exit waits for. Once the exit has begun,
/// runs it on this thread. It needs no GIL.
void run_in_background(const std::function<void()>& job) noexcept;

/// Runs `job` on a thread of its own, and waits a second for it. The exit does not wait for it, so
/// it may be one that never ends. It is called without the GIL.
void run_detached(std::function<void()> job) noexcept;

/// Owns an object whose destructor joins threads. A stuck thread cannot hold up Python, and a
/// forked child never destroys the object.
template <class T>
class Threaded {
 public:
  Threaded(std::unique_ptr<T> object, const char* name) noexcept
      : object_(std::move(object)), name_(name) {}
  Threaded(Threaded&&) noexcept = default;
  Threaded& operator=(Threaded&&) = delete;
  ~Threaded() { end(); }

  T* operator->() const {
    origin_.require_here(name_);
    return object_.get();
  }
  bool is_here() const noexcept { return object_ && origin_.is_here(); }

  template <class... Timeout>
  void end(Timeout... timeout) noexcept {
    T* const object = object_.release();
    if (object != nullptr && origin_.is_here())
      destroy_in_background([object] { delete object; }, timeout...);
  }

 private:
  std::unique_ptr<T> object_;
  const char* name_;
  Origin origin_;
};

}  // namespace penstock::python
