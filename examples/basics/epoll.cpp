// An epoll loop takes items from a thread. Its eventfd is written only when the loop is waiting.
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <penstock/penstock.hpp>
#include <print>
#include <system_error>

int checked(int result) {
  if (result < 0 && errno != EINTR) throw std::system_error(errno, std::generic_category());
  return result;
}

int main() {
  const int poller = checked(epoll_create1(EPOLL_CLOEXEC));
  const int bell = checked(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
  epoll_event event{.events = EPOLLIN, .data = {.fd = bell}};
  checked(epoll_ctl(poller, EPOLL_CTL_ADD, bell, &event));  // sockets go beside it

  penstock::Queue<int> queue(1024);
  penstock::TaskGroup group;
  group.watch(queue);
  group.spawn("producer", [&] {
    for (int item = 1; item <= 100'000; ++item) {
      if (queue.push(item) != penstock::Status::ok) return;
    }
    queue.close();
  });

  long sum = 0;
  for (;;) {
    penstock::Result<int> item = queue.try_pop();
    for (; item; item = queue.try_pop()) sum += *item;
    if (item.status() != penstock::Status::empty) break;

    const penstock::OnReady note(readable(queue), [bell] { eventfd_write(bell, 1); });
    checked(epoll_wait(poller, &event, 1, -1));
    eventfd_t rings = 0;
    eventfd_read(bell, &rings);
  }
  group.join();
  close(bell);
  close(poller);
  std::println("{}", sum);  // 5000050000
}
