// Every primitive, compiled as CUDA C++23. It exits with 0 if an item gets through them.
#include <format>
#include <penstock/async.hpp>
#include <penstock/cuda_backend.hpp>
#include <penstock/penstock.hpp>

template class penstock::DataQueue<int, penstock::CudaBackend>;

int main() {
  using penstock::Status;
  penstock::QueueList<int> queues(1, 1);
  penstock::Connector<int> connector(1, 1, 1);
  penstock::DataQueue<int> batches(1);
  penstock::WaitPost done;
  penstock::TaskGroup group;
  group.watch(queues, connector, batches, done);
  group.spawn("producer", [&] {
    (void)queues[0].push(42);
    (void)select(on_pop(queues[0], [&](int item) { return queues[0].push_overwrite(item); }));
    (void)queues.pop_any().and_then([&](auto popped) { return connector.push(0, popped.second); });
    (void)batches.reserve({4})->commit(connector.pop(0).value());
    done.set();
  });
  const Status status = done.wait();
  group.join();
  return std::format("{} {}", status, batches.pop()->info()) == "ok 42" ? 0 : 1;
}
