#include "python/process.hpp"

#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <penstock/wait_post.hpp>
#include <thread>

#include "ops/core/tally.hpp"

namespace penstock::python {
namespace {

using namespace std::chrono_literals;

// Never destroyed, since threads may outlast main(). A forked child gets a new one.
struct Process {
  std::stop_source exit;
  std::atomic<std::thread::id> exiting_thread;
  ops::Tally background;
};

Process* process = new Process;

// Runs `work` on a detached thread. The WaitPost is set when it ends, or fails with its exception.
std::shared_ptr<WaitPost> in_background(std::function<void()> work,
                                        ops::Tally::Ticket ticket = process->background.enter()) {
  auto done = std::make_shared<WaitPost>();
  std::thread([done, ticket = std::move(ticket), work = std::move(work)]() mutable {
    try {
      std::exchange(work, nullptr)();
      done->set();
    } catch (...) {
      done->fail(std::current_exception());
    }
  }).detach();
  return done;
}

}  // namespace

void watch_forks() {
  pthread_atfork(nullptr, nullptr, [] { process = new Process; });
}

std::stop_token exit_token() noexcept { return process->exit.get_token(); }

void prepare_to_exit() {
  process->exiting_thread = std::this_thread::get_id();
  in_background([] { process->exit.request_stop(); });
  (void)await([](const Wait& wait) { return process->background.wait_for_zero(wait); });
}

bool is_left_behind() noexcept {
  const std::thread::id exiting = process->exiting_thread;
  return exiting != std::thread::id() && exiting != std::this_thread::get_id();
}

void guard_against_exit(const std::function<void()>& call) noexcept {
  try {
    call();
  } catch (...) {
    for (;;) ::pause();
  }
}

void keep_thread_state() noexcept {
  struct ThreadState {
    ThreadState() noexcept {
      guard_against_exit([] { PyGILState_Ensure(); });
      state = PyEval_SaveThread();
    }
    ThreadState(const ThreadState&) = delete;
    ThreadState& operator=(const ThreadState&) = delete;
    ~ThreadState() {
      if (Py_IsInitialized() == 0) return;
      guard_against_exit([this] {
        PyEval_RestoreThread(state);
        PyGILState_Release(PyGILState_UNLOCKED);
      });
    }

    PyThreadState* state;
  };
  thread_local const ThreadState kept;
}

Status await(const Attempt& attempt, Timeout timeout) {
  Status status = attempt(0s);  // taking the GIL back can cost milliseconds
  if (status == Status::timeout) {
    constexpr auto between_signals = 50ms;
    const Wait limit = timeout ? Wait(std::chrono::duration<double>(*timeout)) : Wait();
    const auto deadline = limit.deadline(Wait::Clock::now());
    do {
      if (PyErr_CheckSignals() != 0) throw Interrupted();
      if (is_left_behind()) throw Cancelled();
      const auto now = Wait::Clock::now();
      if (now >= deadline) throw TimedOut();
      const WithoutGil others_run;
      status = attempt(std::min(deadline, now + between_signals));
    } while (status == Status::timeout);
  }
  if (status == Status::cancelled) throw Cancelled();
  return status;
}

void run_interruptibly(std::function<void(std::stop_token)> work) {
  std::stop_source stop;
  const auto done =
      in_background([work = std::move(work), token = stop.get_token()] { work(token); });
  try {
    (void)await([&](const Wait& wait) { return done->wait(wait); });
  } catch (...) {
    stop.request_stop();
    throw;
  }
}

void run_in_background(const std::function<void()>& job) noexcept {
  if (process->exit.stop_requested()) return job();
  try {
    in_background(job);
  } catch (...) {  // no thread could be started
    job();
  }
}

void run_detached(std::function<void()> job) noexcept {
  try {
    (void)in_background(std::move(job), nullptr)->wait(1s);
  } catch (...) {  // NOLINT(bugprone-empty-catch): no thread could be started
  }
}

void destroy_in_background(const std::function<void()>& end,
                           std::chrono::milliseconds timeout) noexcept {
  const WithoutGil others_run;
  try {
    (void)in_background(end)->wait(timeout);
  } catch (...) {  // no thread could be started
    end();
  }
}

}  // namespace penstock::python
