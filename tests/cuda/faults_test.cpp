// What only the simulated runtime can show: stalled copies, errors, a second device, call counts.
#include <optional>

#include "cuda/cuda_rig.hpp"
#include "cuda/sim/controls.hpp"
#include "data_queue/pattern.hpp"
#include "support/check.hpp"
#include "support/threads.hpp"

namespace penstock::test {
namespace {

using Batches = DataQueue<int, CudaBackend>;

TEST_CASE("the constructor says what is missing") {
  sim::boot(0, 0, cudaErrorInsufficientDriver);
  CHECK_THROWS_WITH(CudaBackend(), ContainsSubstring("no NVIDIA driver"));
  sim::boot(1, 9000, cudaErrorInsufficientDriver);
  CHECK_THROWS_WITH(CudaBackend(), ContainsSubstring("driver is too old"));
  sim::boot(0, 13000, cudaErrorNoDevice);
  CHECK_THROWS_WITH(CudaBackend(), ContainsSubstring("no GPU was found"));
  sim::boot(2);
  CHECK_THROWS_WITH(CudaBackend(2), ContainsSubstring("no device index 2 among 2 GPUs"));
}

TEST_CASE_METHOD(Rig, "pop does not wait for the copy, and wait does") {
  Batches queue(1);
  sim::hold_copies(true);
  REQUIRE(queue.push(7, {pattern(7, 100)}) == Status::ok);
  auto batch = queue.pop(stream());
  CHECK(batch->info() == 7);
  CHECK(batch->wait(1ms) == Status::timeout);
  Call wait([&] { batch->wait(); });
  CHECK(wait.blocks());
  SECTION("until it lands") {
    sim::hold_copies(false);
    wait.get();
    CHECK(holds(batch->device(0), 7));
  }
  SECTION("or the queue stops") {
    queue.cancel();
    CHECK_THROWS_AS(wait.get(), Cancelled);
    sim::hold_copies(false);
  }
}

TEST_CASE_METHOD(Rig, "any thread may call, whatever its device, and keeps that device") {
  Batches queue(2, CudaBackend(1));
  cuda(cudaSetDevice(1));
  cudaStream_t consumer = GENERATE(false, true) ? stream() : cudaStreamLegacy;
  const auto copy = pinned(100);
  for (int id = 0; id < 8; ++id) {
    cuda(cudaSetDevice(0));
    REQUIRE(queue.push(id, {pattern(id, copy.size())}) == Status::ok);
    auto batch = queue.pop(consumer);
    int device = -1;
    cuda(cudaGetDevice(&device));
    CHECK(device == 0);
    cuda(cudaSetDevice(1));
    read(consumer, batch->device(0), copy);
    Call([&] { batch = Status::empty; }).get();
    finish(consumer);
    CHECK(holds(copy, id));
  }
}

TEST_CASE_METHOD(Rig,
                 "once warm, a batch costs one copy and no allocation, event or synchronisation") {
  Batches queue(3);
  cudaStream_t consumer = stream();
  const auto lap = [&] {
    for (std::size_t i = 0; i < 100; ++i) {
      REQUIRE(queue.reserve({1 + i * 7919 % 3000, 16, 300})->commit(0) == Status::ok);
      REQUIRE(queue.pop(consumer));
    }
    return sim::calls();
  };
  auto warm = lap();
  auto later = lap();
  CHECK(later["cudaMemcpyAsync"] - warm["cudaMemcpyAsync"] == 100);
  for (const char* name :
       {"cudaMalloc", "cudaHostAlloc", "cudaFree", "cudaFreeHost", "cudaEventCreateWithFlags",
        "cudaEventSynchronize", "cudaStreamSynchronize", "cudaDeviceSynchronize"}) {
    INFO(name);
    CHECK(later[name] == warm[name]);
  }
  CHECK(later["cudaStreamCreateWithFlags"] == 2);
}

TEST_CASE_METHOD(Rig, "a batch costs these calls of the runtime, and no other") {
  const int devices = GENERATE(1, 2);
  sim::boot(devices);
  std::map<std::string, std::size_t> expected{
      {"cudaEventQuery", 1},        {"cudaMemcpyAsync", 1},
      {"cudaEventRecord", 2},       {"cudaStreamWaitEvent", 1},
      {"cudaStreamIsCapturing", 2}, {"cudaThreadExchangeStreamCaptureMode", 2}};
  if (devices > 1) expected["cudaGetDevice"] = 6;
  Batches queue(3);
  cudaStream_t consumer = stream();
  for (int id = 0; id < 10; ++id) {
    auto before = sim::calls();
    REQUIRE(queue.reserve({64, 16})->commit(id) == Status::ok);
    REQUIRE(queue.pop(consumer));
    auto made = sim::calls();
    for (auto& [name, count] : made) count -= before[name];
    std::erase_if(made, [](const auto& entry) { return entry.second == 0; });
    if (id > 4) CHECK(made == expected);
    finish(consumer);
  }
}

TEST_CASE_METHOD(
    Rig, "a sticky error, or the runtime's unloading, reaches both sides and hangs nothing") {
  const cudaError_t error = GENERATE(cudaErrorIllegalAddress, cudaErrorCudartUnloading);
  cudaStream_t consumer = stream();
  int releases = 0;
  {
    Batches queue(2);
    sim::hold_copies(true);
    REQUIRE(queue.push(0, {pattern(0, 100)}) == Status::ok);
    REQUIRE(queue.push_borrowed(1, {pinned(100)}, [&] { ++releases; }) == Status::ok);
    auto batch = queue.pop(consumer);
    REQUIRE(queue.push(2, {}) == Status::ok);
    Call producer([&] { return queue.push(3, {}); });
    REQUIRE(producer.blocks());
    sim::poison(error);
    CHECK_THROWS_AS(batch->wait(), CudaError);
    CHECK_THROWS_WITH(producer.get(), ContainsSubstring(cudaGetErrorName(error)));
    CHECK_THROWS_AS(queue.pop(consumer), CudaError);
  }
  CHECK(releases == 1);
  CHECK(cudaGetLastError() == cudaSuccess);
}

TEST_CASE_METHOD(Rig, "a batch that ends while its stream is capturing is not reused early") {
  cudaStream_t consumer = stream();
  const auto copy = pinned(100);
  Batches queue(1);
  REQUIRE(queue.push(0, {pattern(0, copy.size())}) == Status::ok);
  auto batch = queue.pop(consumer);
  read(consumer, batch->device(0), copy);
  cuda(cudaStreamBeginCapture(consumer, cudaStreamCaptureModeGlobal));
  batch = Status::empty;
  cudaGraph_t graph = nullptr;
  CHECK(cudaStreamEndCapture(consumer, &graph) == cudaSuccess);
  CHECK_THROWS_WITH(queue.push(1, {}), ContainsSubstring("capturing"));
  finish(consumer);
  CHECK(holds(copy, 0));
}

TEST_CASE_METHOD(Rig, "a slot that ends while its stream is capturing is not freed early") {
  cudaStream_t writer = stream();
  const auto source = pinned(100);
  Batches queue(1);
  auto slot = queue.reserve_on(writer, {source.size()});
  cuda(cudaMemcpyAsync(slot->device(0).data(), source.data(), source.size(), cudaMemcpyHostToDevice,
                       writer));
  cuda(cudaStreamBeginCapture(writer, cudaStreamCaptureModeGlobal));
  if (GENERATE(false, true)) CHECK_THROWS_AS(slot->commit(0), CudaError);
  slot = Status::empty;
  cudaGraph_t graph = nullptr;
  CHECK(cudaStreamEndCapture(writer, &graph) == cudaSuccess);
  CHECK_THROWS_WITH(queue.push(1, {}), ContainsSubstring("a Slot ended"));
}

// Uses every path once, and notes what it sent.
struct Tour : Rig {
  void run() {
    queue.emplace(2, CudaBackend(0));
    for (int id = 0; id < 6; ++id) {
      const auto source = sources.at(static_cast<std::size_t>(id));
      fill(source, id);
      if (id == 2) {
        auto slot = queue->reserve_on(second, {source.size()});
        cuda(cudaMemcpyAsync(slot->device(0).data(), source.data(), source.size(),
                             cudaMemcpyHostToDevice, second));
        (void)slot->commit(id);
      } else if (id % 2 == 0) {
        (void)queue->push(id, {source});
      } else {
        (void)queue->push_borrowed(id, {source, source}, [this, source] { fill(source, --lent); });
        ++lent;
      }
      auto batch = queue->pop(consumer);
      batch->also_used_on(second);
      read(id % 3 == 0 ? second : consumer, batch->device(0),
           copies.at(static_cast<std::size_t>(id)));
      ++sent;
      if (id == 3) batch->wait();
    }
    (void)queue->push(6, {sources[0]});
  }

  std::array<std::span<std::byte>, 6> blocks() {
    return {pinned(9), pinned(9), pinned(9), pinned(900), pinned(2000), pinned(9)};
  }

  cudaStream_t consumer = stream();
  cudaStream_t second = stream();
  std::array<std::span<std::byte>, 6> sources = blocks();
  std::array<std::span<std::byte>, 6> copies = blocks();
  std::optional<Batches> queue;
  int lent = 0;
  int sent = 0;
};

TEST_CASE("whichever call fails, it is named, and no memory is misused or leaked") {
  std::size_t failures = 0;
  for (std::size_t n = 1; failures == n - 1; ++n) {
    Tour tour;
    sim::fail_call(n);
    std::string named;
    try {
      tour.run();
    } catch (const CudaError& error) {
      named = error.call();
      if (tour.queue && named != "a test's own call")
        CHECK_THROWS_AS(tour.queue->pop(tour.consumer, 0s), CudaError);
    }
    tour.queue.reset();
    sim::fail_call(0);
    const std::string failed = sim::failed_call();
    CAPTURE(n, failed);
    if (!failed.empty()) ++failures;
    if (!named.empty() && named != "a test's own call") CHECK(named == failed);
    CHECK(tour.lent == 0);
    Rig::finish(tour.consumer);
    Rig::finish(tour.second);
    for (int id = 0; id < tour.sent; ++id)
      CHECK(holds(tour.copies.at(static_cast<std::size_t>(id)), id));
    if (failed.starts_with("cudaFree") ||
        failed.ends_with("Destroy")) {  // then that one object stays
      CHECK(sim::faults().empty());
      sim::boot();
    }
  }
  CHECK(failures > 100);
}

}  // namespace
}  // namespace penstock::test
