// Waiting without a thread: coroutines beside Asio's channel, and an epoll loop.
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <array>
#include <penstock/async.hpp>

#include "contest/threads.hpp"
#include "lib/contests.hpp"

#ifdef HAVE_BOOST
#include <boost/asio/co_spawn.hpp>
#include <boost/asio/detached.hpp>
#include <boost/asio/experimental/concurrent_channel.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/post.hpp>
#endif

namespace penstock::bench {
namespace {

constexpr std::size_t room = 1'000;

void check_sum(std::uint64_t sum, std::size_t items) {
  check(sum == items * (items + 1) / 2, "the sum of the items");
}

#ifdef HAVE_BOOST
namespace asio = boost::asio;

struct Detached {
  struct promise_type {
    Detached get_return_object() noexcept { return {}; }
    std::suspend_never initial_suspend() noexcept { return {}; }
    std::suspend_never final_suspend() noexcept { return {}; }
    void return_void() noexcept {}
    void unhandled_exception() { throw; }
  };
};

// Each side is a coroutine on a thread and an io_context of its own.
double by_awaits(std::size_t items) {
  Queue<std::uint64_t> queue(room);
  std::array<asio::io_context, 2> contexts;
  return race(2, [&](std::size_t me) {
    asio::io_context& io = contexts[me];
    const auto post = [&io](auto job) { asio::post(io, job); };
    const auto side = [&]() -> Detached {
      const auto keep_running = asio::make_work_guard(io);
      std::uint64_t sum = 0;
      for (std::uint64_t number = 1; number <= items; ++number) {
        if (me == 0) {
          (void)co_await async_push(queue, number, post);
        } else {
          sum += *co_await async_pop(queue, post);
        }
      }
      if (me == 1) check_sum(sum, items);
    };
    side();
    io.run();
  });
}

// It tries before it awaits, which is its quickest way.
double by_channel(std::size_t items) {
  std::array<asio::io_context, 2> contexts;
  asio::experimental::concurrent_channel<void(boost::system::error_code, std::uint64_t)> channel(
      contexts[1], room);
  return race(2, [&](std::size_t me) {
    const auto side = [&]() -> asio::awaitable<void> {
      const boost::system::error_code none;
      std::uint64_t sum = 0;
      const auto add = [&sum](boost::system::error_code, std::uint64_t item) { sum += item; };
      for (std::uint64_t number = 1; number <= items; ++number) {
        if (me == 0 && !channel.try_send(none, number)) co_await channel.async_send(none, number);
        if (me == 1 && !channel.try_receive(add)) sum += co_await channel.async_receive();
      }
      if (me == 1) check_sum(sum, items);
    };
    asio::co_spawn(contexts[me], side, asio::detached);
    contexts[me].run();
  });
}
#endif

enum class Ring { when_awaited, for_each_item };

template <Ring ring>
double by_epoll(std::size_t items) {
  Queue<std::uint64_t> queue(room);
  const int poller = epoll_create1(0);
  const int bell = eventfd(0, EFD_NONBLOCK);
  epoll_event event{.events = EPOLLIN, .data = {}};
  check(epoll_ctl(poller, EPOLL_CTL_ADD, bell, &event) == 0, "epoll_ctl");
  const auto await_bell = [&] {
    epoll_wait(poller, &event, 1, -1);
    eventfd_t rings = 0;
    eventfd_read(bell, &rings);
  };
  const double took = race(2, [&](std::size_t me) {
    std::uint64_t sum = 0;
    for (std::uint64_t number = 1; number <= items;) {
      if (me == 0) {
        (void)queue.push(number++);
        if (ring == Ring::for_each_item) eventfd_write(bell, 1);
      } else if (const Result<std::uint64_t> item = queue.try_pop()) {
        sum += *item;
        ++number;
      } else if (ring == Ring::for_each_item) {
        await_bell();
      } else {
        const OnReady note(readable(queue), [bell] { eventfd_write(bell, 1); });
        await_bell();
      }
    }
    if (me == 1) check_sum(sum, items);
  });
  close(bell);
  close(poller);
  return took;
}

}  // namespace

void add_async_contests() {
#ifdef HAVE_BOOST
  add({"async/two_threads",
       millions_a_second,
       5,
       rate(by_awaits, 1),
       {{"asio", rate(by_channel, 1)}}});
#endif
  add({"async/epoll",
       millions_a_second,
       10,
       rate(by_epoll<Ring::when_awaited>, 1),
       {{"a write for each item", rate(by_epoll<Ring::for_each_item>, 1)}}});
}

}  // namespace penstock::bench
