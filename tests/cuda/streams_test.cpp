// How CudaBackend orders streams. These run on the simulated runtime and on a GPU.
#include <optional>

#include "cuda/cuda_rig.hpp"
#include "data_queue/pattern.hpp"
#include "support/check.hpp"
#include "support/items.hpp"
#include "support/threads.hpp"

namespace penstock::test {
namespace {

using Batches = DataQueue<int, CudaBackend>;
constexpr std::size_t bytes = 1 << 14;

// A queue with one slot and one spare, both in use by work behind a gate on `consumer`.
struct Lagging : Rig {
  Lagging() {
    for (int id = 0; id < 3; ++id) {  // allocates now: a GPU may not be able to behind a gate
      REQUIRE(push(id) == Status::ok);
      REQUIRE(queue->pop(consumer));
    }
    finish(consumer);
  }

  Status push(int id, const Wait& wait = {}) { return queue->push(id, {pattern(id, bytes)}, wait); }

  void fall_behind(const std::function<void(std::span<std::byte>)>& consume) {
    for (int id = 0; id < 2; ++id) {
      REQUIRE(push(id) == Status::ok);
      consume(copies.at(static_cast<std::size_t>(id)));
    }
  }

  void fall_behind() {
    gate.emplace(consumer);
    fall_behind(
        [&](std::span<std::byte> copy) { read(consumer, queue->pop(consumer)->device(0), copy); });
  }

  void check_that_reuse_waits_for_the_gate() {
    CHECK(push(7, 20ms) == Status::timeout);
    gate->open();
    for (int id = 7; id < 9; ++id) {
      REQUIRE(push(id) == Status::ok);
      queue->pop(consumer)->wait();
    }
    CHECK(holds(copies[0], 0));
    CHECK(holds(copies[1], 1));
  }

  cudaStream_t consumer = stream();
  std::array<std::span<std::byte>, 2> copies{pinned(bytes), pinned(bytes)};
  std::optional<Batches> queue{std::in_place, 1U};
  std::optional<Gate> gate;
};

TEST_CASE_METHOD(Lagging, "a slot is reused only after the work on its stream, of any kind") {
  const std::array<cudaStream_t, 5> kinds{consumer, stream(cudaStreamDefault), nullptr,
                                          cudaStreamLegacy, cudaStreamPerThread};
  cudaStream_t kind = kinds.at(GENERATE(range<std::size_t>(0, 5)));
  const bool ends_elsewhere = GENERATE(false, true);
  gate.emplace(kind);
  fall_behind([&](std::span<std::byte> copy) {
    auto batch = queue->pop(kind);
    read(kind, batch->device(0), copy);
    if (ends_elsewhere) Call([&] { batch = Status::empty; }).get();
  });
  check_that_reuse_waits_for_the_gate();
}

TEST_CASE_METHOD(Lagging, "also_used_on orders a second stream both ways") {
  cudaStream_t second = stream();
  gate.emplace(second);
  fall_behind([&](std::span<std::byte> copy) {
    auto batch = queue->pop(consumer);
    batch->also_used_on(second);
    read(second, batch->device(0), copy);
  });
  check_that_reuse_waits_for_the_gate();
}

TEST_CASE_METHOD(Lagging, "a wait for a lagging GPU can be stopped in every way") {
  fall_behind();
  std::stop_source source;
  Call call([&] { return push(2, source.get_token()); });
  CHECK(call.blocks());
  SECTION("token") {
    source.request_stop();
    CHECK(call.get() == Status::cancelled);
    check_that_reuse_waits_for_the_gate();
  }
  SECTION("close") {
    queue->close();
    CHECK(call.get() == Status::closed);
  }
  SECTION("cancel") {
    queue->cancel();
    CHECK(call.get() == Status::cancelled);
  }
  SECTION("fail") {
    queue->fail(boom());
    CHECK_THROWS_AS(call.get(), Boom);
  }
}

TEST_CASE_METHOD(Lagging, "memory is freed only after the work that uses it") {
  fall_behind();
  Call end([&] { queue.reset(); });
  CHECK(end.blocks());
  gate->open();
  end.get();
  CHECK(holds(copies[0], 0));
  CHECK(holds(copies[1], 1));
}

TEST_CASE_METHOD(Lagging, "a restart keeps the memory, and waits for no work on it") {
  fall_behind();
  queue->cancel();
  queue->restart();
  check_that_reuse_waits_for_the_gate();
}

struct Writing : Lagging {
  // Queues work that writes a slot on the device.
  Batches::Slot write(int id, cudaStream_t writer) {
    Batches::Slot slot = queue->reserve_on(writer, {bytes}).value();
    const auto source = sources.at(static_cast<std::size_t>(id) % 2);
    fill(source, id);
    cuda(cudaMemcpyAsync(slot.device(0).data(), source.data(), bytes, cudaMemcpyHostToDevice,
                         writer));
    return slot;
  }

  std::array<std::span<std::byte>, 2> sources{pinned(bytes), pinned(bytes)};
  std::span<std::byte> result = pinned(bytes);
};

TEST_CASE_METHOD(Writing, "reserve_on orders its stream after the last use, and not the host") {
  const std::array<cudaStream_t, 3> kinds{stream(), nullptr, cudaStreamPerThread};
  cudaStream_t writer = kinds.at(GENERATE(0UZ, 1UZ, 2UZ));
  cudaStream_t reader = stream();
  fall_behind();
  Batches::Slot slot = write(5, writer);
  REQUIRE(Call([&] { return slot.commit(5); }).get() == Status::ok);
  auto batch = queue->pop(reader);
  CHECK(batch->wait(20ms) == Status::timeout);
  read(reader, batch->device(0), result);
  gate->open();
  finish(reader);
  CHECK(holds(copies[0], 0));
  CHECK(holds(result, 5));
}

TEST_CASE_METHOD(Writing, "reserve_on follows a lagging stream after a reserve has timed out") {
  cudaStream_t prompt = stream();
  cudaStream_t writer = stream();
  gate.emplace(consumer);
  fall_behind([&](std::span<std::byte> copy) {
    auto batch = queue->pop(consumer);
    read(consumer, batch->device(0), copy);
    batch->also_used_on(prompt);
  });
  finish(prompt);
  CHECK(push(7, 20ms) == Status::timeout);
  REQUIRE(write(5, writer).commit(5) == Status::ok);
  auto batch = queue->pop(writer);
  CHECK(batch->wait(20ms) == Status::timeout);
  gate->open();
  finish(writer);
  CHECK(holds(copies[0], 0));
}

TEST_CASE_METHOD(Writing, "the work on a slot that was dropped ends before the next one's begins") {
  cudaStream_t second = stream();
  gate.emplace(consumer);
  const std::byte* const memory = write(4, consumer).device(0).data();
  CHECK(push(7, 20ms) == Status::timeout);
  REQUIRE(write(5, second).commit(5) == Status::ok);
  const auto batch = queue->pop(second);
  REQUIRE(batch->device(0).data() == memory);
  gate->open();
  finish(second);
  finish(consumer);
  read(second, batch->device(0), result);
  finish(second);
  CHECK(holds(result, 5));
}

TEST_CASE_METHOD(Writing, "reserve_on waits for the last use if the memory has to grow") {
  fall_behind();
  CHECK(queue->reserve_on(consumer, {4 * bytes}, 20ms).status() == Status::timeout);
  gate->open();
  CHECK(queue->reserve_on(consumer, {4 * bytes})->device(0).size() == 4 * bytes);
  CHECK(holds(copies[0], 0));
}

TEST_CASE_METHOD(Rig, "pop orders its stream after a long copy, and wait orders the host") {
  constexpr std::size_t large = 8 << 20;
  Batches queue(1);
  cudaStream_t consumer = stream();
  cudaStream_t unordered = stream();
  const auto copy = pinned(256);
  for (int id = 0; id < 4; ++id) {
    auto slot = queue.reserve({large, copy.size()});
    fill(slot->host(1), id);
    REQUIRE(slot->commit(id) == Status::ok);
    auto batch = queue.pop(consumer);
    if (id % 2 == 1) batch->wait();
    cudaStream_t reader = id % 2 == 1 ? unordered : consumer;
    read(reader, batch->device(1), copy);
    finish(reader);
    CHECK(holds(copy, id));
  }
}

TEST_CASE_METHOD(Rig, "a capturing stream is refused, and no capture is disturbed") {
  cudaStream_t capturing =
      stream(GENERATE(as<unsigned>(), cudaStreamNonBlocking, cudaStreamDefault));
  cudaStream_t consumer = stream();
  Batches queue(2);
  REQUIRE(queue.push(0, {pattern(0, bytes)}) == Status::ok);
  REQUIRE(queue.push(1, {pattern(1, bytes)}) == Status::ok);
  auto from_before = queue.pop(cudaStreamLegacy);

  cuda(cudaStreamBeginCapture(capturing, cudaStreamCaptureModeGlobal));
  CHECK_THROWS_WITH(queue.pop(capturing), ContainsSubstring("capturing"));
  CHECK_THROWS_AS(queue.reserve_on(capturing, {8}), std::invalid_argument);
  CHECK_THROWS_AS(from_before->also_used_on(capturing), std::invalid_argument);
  from_before = Status::empty;
  Call([&] {
    Batches fresh(2);
    for (int id = 0; id < 10; ++id) {
      expect(fresh.push(id, {pattern(id, bytes * static_cast<std::size_t>(id + 1))}) == Status::ok,
             "it pushes");
      fresh.pop(consumer)->wait();
    }
  }).get();
  cudaGraph_t graph = nullptr;
  REQUIRE(cudaStreamEndCapture(capturing, &graph) == cudaSuccess);
  cuda(cudaGraphDestroy(graph));

  for (int id = 1; id < 8; ++id) {
    CHECK(queue.pop(capturing)->info() == id);
    REQUIRE(queue.push(id + 1, {pattern(id, bytes)}) == Status::ok);
  }
}

TEST_CASE_METHOD(Rig, "running out of device memory fails the queue, and not the device") {
  Batches queue(1);
  CHECK_THROWS_WITH(queue.reserve({std::size_t{1} << 46U}), ContainsSubstring("cudaMalloc"));
  CHECK_THROWS_AS(queue.pop(stream()), CudaError);
  queue.reset();
  CHECK(queue.push(0, {pattern(0, bytes)}) == Status::ok);
}

TEST_CASE_METHOD(Rig, "a wrong device index is named") {
  CHECK_THROWS_WITH(CudaBackend(99), ContainsSubstring("no device index 99"));
  CHECK_THROWS_AS(CudaBackend(-1), CudaError);
  CHECK(cudaGetLastError() == cudaSuccess);
}

}  // namespace
}  // namespace penstock::test
