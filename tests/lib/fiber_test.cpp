// Calls from a fiber that changes thread.
#include <ucontext.h>

#include <penstock/queue.hpp>
#include <thread>
#include <vector>

#include "support/check.hpp"

namespace penstock::test {
namespace {

// A type of this file's own lets the compiler inline every call, and so merge what they compute.
struct Job {
  long number;
};

constexpr long alone = 100'000, shared = 1'000'000;

ucontext_t fiber, first_thread, second_thread;
Queue<Job>* jobs = nullptr;
long accepted = 0;
bool saw_two_threads = false;

[[gnu::noinline]] void change_thread() { swapcontext(&fiber, &first_thread); }

void push_from_both_threads() {
  const std::uintptr_t before = detail::this_thread();
  for (long i = 0; i < alone + shared; ++i) {
    accepted += jobs->try_push({i}) == Status::ok ? 1 : 0;
    if (i == alone) change_thread();
    accepted += jobs->push({i}) == Status::ok ? 1 : 0;
  }
  saw_two_threads = detail::this_thread() != before;
}

TEST_CASE("a fiber that changes thread is not taken for the thread that it left") {
  Queue<Job> queue(3 * (alone + shared));
  jobs = &queue;
  std::vector<char> stack(1 << 20);
  getcontext(&fiber);
  fiber.uc_stack.ss_sp = stack.data();
  fiber.uc_stack.ss_size = stack.size();
  fiber.uc_link = &second_thread;
  makecontext(&fiber, push_from_both_threads, 0);
  swapcontext(&first_thread, &fiber);

  std::thread second([] { swapcontext(&second_thread, &fiber); });
  long own = 0;
  for (long i = 0; i < shared; ++i) own += queue.push({i}) == Status::ok ? 1 : 0;
  second.join();
  CHECK(saw_two_threads);
  CHECK(std::cmp_equal(queue.size(), accepted + own));
}

}  // namespace
}  // namespace penstock::test
