// Worker threads feed a coroutine under Asio. A timer races each pop, and no item is lost.
#include <asio/io_context.hpp>
#include <asio/post.hpp>
#include <asio/steady_timer.hpp>
#include <penstock/async.hpp>
#include <print>

using namespace std::chrono_literals;

// Any task type that lets a coroutine await what it likes will do. asio::awaitable does not.
struct Detached {
  struct promise_type {
    Detached get_return_object() noexcept { return {}; }
    std::suspend_never initial_suspend() noexcept { return {}; }
    std::suspend_never final_suspend() noexcept { return {}; }
    void return_void() noexcept {}
    void unhandled_exception() { throw; }
  };
};

Detached add_up(asio::io_context& io, penstock::Queue<int>& queue, int& sum) {
  const auto keep_running =
      asio::require(io.get_executor(), asio::execution::outstanding_work.tracked);
  const auto post = [&io](auto job) { asio::post(io, job); };
  asio::steady_timer timer(io);
  for (;;) {
    std::stop_source race;
    timer.expires_after(200us);
    timer.async_wait([race](std::error_code) mutable { race.request_stop(); });
    const penstock::Result<int> item = co_await async_pop(queue, post, race.get_token());
    if (item) {
      sum += *item;
    } else if (!race.stop_requested()) {
      co_return;  // it was not the timer, so the queue has ended
    }
  }
}

int main() {
  asio::io_context io;
  penstock::Queue<int> queue(16);
  penstock::TaskGroup group;
  group.watch(queue);
  const auto worker = [&](std::size_t) {
    for (int item = 1; item <= 100; ++item) {
      std::this_thread::sleep_for(item * 5us);
      if (queue.push(item) != penstock::Status::ok) return;
    }
  };
  group.spawn_many("worker", 3, worker, [&] { queue.close(); });

  int sum = 0;
  add_up(io, queue, sum);
  io.run();
  group.join();
  std::println("{}", sum);  // 15150
}
