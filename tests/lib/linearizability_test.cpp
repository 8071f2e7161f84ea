// Short concurrent histories of a Queue must equal some sequential one that keeps real-time order.
#include <barrier>
#include <penstock/queue.hpp>
#include <span>

#include "lib/reference.hpp"
#include "support/access.hpp"
#include "support/check.hpp"
#include "support/threads.hpp"

namespace penstock::test {
namespace {

struct Event {
  enum Kind { push, pop, close, resize } kind;
  int argument;
  Outcome outcome;
  int began, ended;
};

using History = std::vector<std::vector<Event>>;  // by thread

Outcome apply(ReferenceQueue& queue, const Event& event) {
  if (event.kind == Event::push) return queue.push(event.argument);
  if (event.kind == Event::pop) return queue.pop();
  if (event.kind == Event::close) queue.closed = true;
  if (event.kind == Event::resize) queue.capacity = static_cast<std::size_t>(event.argument);
  return {};
}

// Tries as the next call each one that no other call left had ended before.
bool is_linearizable(const ReferenceQueue& queue, const std::vector<std::span<const Event>>& left) {
  int first_end = std::numeric_limits<int>::max();
  for (const auto& events : left) {
    if (!events.empty()) first_end = std::min(first_end, events[0].ended);
  }
  for (std::size_t thread = 0; thread < left.size(); ++thread) {
    if (left[thread].empty() || left[thread][0].began > first_end) continue;
    ReferenceQueue after = queue;
    auto rest = left;
    rest[thread] = rest[thread].subspan(1);
    if (apply(after, left[thread][0]) == left[thread][0].outcome && is_linearizable(after, rest))
      return true;
  }
  return first_end == std::numeric_limits<int>::max();
}

bool is_linearizable(std::size_t capacity, const History& history) {
  return is_linearizable(ReferenceQueue(capacity), {history.begin(), history.end()});
}

Outcome apply(Queue<int>& queue, const Event& event) {
  if (event.kind == Event::push) return queue.try_push(event.argument);
  if (event.kind == Event::pop) return queue.try_pop();
  if (event.kind == Event::close) queue.close();
  if (event.kind == Event::resize) queue.set_capacity(static_cast<std::size_t>(event.argument));
  return {};
}

TEST_CASE("the check for linearizability can fail", "[reference]") {
  const Event push{Event::push, 7, {}, 0, 2};
  CHECK(is_linearizable(1, {{push}, {{Event::pop, 0, Status::timeout, 1, 3}}}));
  CHECK(is_linearizable(1, {{push}, {{Event::pop, 0, {Status::ok, 7}, 1, 3}}}));
  CHECK_FALSE(is_linearizable(1, {{push}, {{Event::pop, 0, Status::timeout, 3, 4}}}));
  CHECK_FALSE(is_linearizable(1, {{push}, {{Event::push, 8, {}, 1, 3}}}));
}

TEST_CASE("a Queue is linearizable", "[reference]") {
  constexpr std::size_t threads = 3;
  constexpr unsigned rounds = 20'000;
  Queue<int> queue(2, 3);
  History history(threads);
  std::atomic<int> clock{0};
  unsigned right = 0;
  std::barrier judge(threads, [&]() noexcept {
    right += is_linearizable(2, history) ? 1 : 0;
    queue.reset();
    clock = 0;
  });
  together(threads, [&](std::size_t me) {
    std::mt19937 random(static_cast<unsigned>(me));
    for (unsigned round = 0; round < rounds; ++round) {
      history[me].clear();
      // Threads leave a barrier one by one. Let two start together, where there are cores for it.
      ++clock;
      for (int looks = 0; clock < 2 && looks < 30'000;) ++looks;
      for (int call = 0; call < 5; ++call) {
        if (round % 4 == 0 && random() % 4 == 0) detail::TestAccess::request_tickets(queue);
        const auto dice = random() % 40;
        Event event{dice < 19   ? Event::push
                    : dice < 36 ? Event::pop
                    : dice < 39 ? Event::resize
                                : Event::close,
                    static_cast<int>(dice < 19 ? random() % 1000 : 1 + random() % 3),
                    {},
                    ++clock,
                    0};
        event.outcome = outcome_of([&] { return apply(queue, event); });
        event.ended = ++clock;
        history[me].push_back(event);
      }
      judge.arrive_and_wait();
    }
  });
  CHECK(right == rounds);
}

}  // namespace
}  // namespace penstock::test
