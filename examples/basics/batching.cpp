// An inference server: many clients, batches of up to 8 requests or 2 ms, and replies by promise.
#include <atomic>
#include <future>
#include <penstock/penstock.hpp>
#include <print>
#include <vector>

using namespace std::chrono_literals;

struct Request {
  int input;
  std::promise<int> reply;
};

int main() {
  penstock::Queue<Request> requests(64);
  std::atomic<int> sum = 0;
  penstock::TaskGroup group;
  group.watch(requests);  // an error destroys the queued promises, which tells their clients

  group.spawn("model", [&] {
    for (std::vector<Request> batch;; batch.clear()) {
      const penstock::Transfer got = requests.pop_batch(std::back_inserter(batch), 8, 2ms);
      if (got.status != penstock::Status::ok) return;  // after a close, every request is served
      for (Request& request : batch) request.reply.set_value(request.input * request.input);
    }
  });

  const auto client = [&](std::size_t) {
    for (int input = 1; input <= 10; ++input) {
      Request request{input, {}};
      std::future<int> reply = request.reply.get_future();
      if (requests.push(std::move(request)) != penstock::Status::ok) return;
      sum += reply.get();
    }
  };
  group.spawn_many("client", 20, client, [&] { requests.close(); });
  group.join();
  std::println("{}", sum.load());  // 7700
}
