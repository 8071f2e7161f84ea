// DLPack's stream protocol, as the Python module follows it. On the simulated runtime and a GPU.
#include "ops/interop/dlpack.hpp"

#include <optional>

#include "cuda/cuda_rig.hpp"
#include "data_queue/pattern.hpp"
#include "ops/interop/cuda_batch.hpp"
#include "support/check.hpp"
#include "support/threads.hpp"

namespace penstock::test {
namespace {

constexpr std::size_t lent_bytes = 1 << 14;

struct GiveBack {
  void operator()(DLManagedTensorVersioned* managed) const { managed->deleter(managed); }
};
using Lent = std::unique_ptr<DLManagedTensorVersioned, GiveBack>;

std::span<const std::byte> bytes_of(const Lent& lent) {
  return {static_cast<const std::byte*>(lent->dl_tensor.data), lent_bytes};
}

struct Lender : Rig {
  Lender() {
    for (int id = 0; id < 3; ++id) (void)next(id);  // a GPU may not allocate behind a gate
    recycler->collect();
    cuda(cudaDeviceSynchronize());
  }

  Status push(int id, const Wait& wait = {}) {
    recycler->collect();
    return channel->push({}, {pattern(id, lent_bytes)}, wait);
  }

  ops::Value next(int id) {
    REQUIRE(push(id) == Status::ok);
    const auto owner =
        std::make_shared<ops::CudaBatch>(*channel->pop(backend.copy_stream()), recycler);
    const ops::TensorSpec spec{ops::DataType::uint8, {128, 128}};
    return ops::Tensor::on_device(spec, owner->batch().device(0).data(), owner);
  }

  static Lent lend(const ops::Value& value, const ops::DlpackRequest& request) {
    return Lent(ops::lend<DLManagedTensorVersioned>(value, request));
  }

  // A stream, and what a consumer calls it.
  std::pair<cudaStream_t, std::optional<std::int64_t>> any_stream() {
    const int kind = GENERATE(0, 1, 2, 3);
    if (kind == 0) return {cudaStreamLegacy, std::nullopt};
    cudaStream_t chosen = kind == 1 ? cudaStreamLegacy : kind == 2 ? cudaStreamPerThread : stream();
    return {chosen, reinterpret_cast<std::intptr_t>(chosen)};
  }

  std::array<std::span<std::byte>, 2> copies{pinned(lent_bytes), pinned(lent_bytes)};
  CudaBackend backend;
  std::optional<ops::Channel<CudaBackend>> channel{std::in_place, 1U, backend};
  std::shared_ptr<ops::CudaRecycler> recycler = std::make_shared<ops::CudaRecycler>(backend);
};

TEST_CASE_METHOD(
    Lender, "DLPack orders the consumer's stream after the copy, and the host waits for nothing") {
  const auto [consumer, number] = any_stream();
  Gate slow_copy(backend.copy_stream());
  const ops::Value value = next(7);
  const Lent lent = lend(value, {.stream = number});
  CHECK(value.device()->wait(1ms) == Status::timeout);
  CHECK(lent->dl_tensor.device.device_type == kDLCUDA);
  CHECK(lent->dl_tensor.strides[0] == 128);
  read(consumer, bytes_of(lent), copies[0]);
  slow_copy.open();
  finish(consumer);
  CHECK(holds(copies[0], 7));
}

TEST_CASE_METHOD(Lender,
                 "DLPack's deleter, on any thread, keeps the memory for the work on any stream") {
  const auto [consumer, number] = any_stream();
  // As in a prefetcher, the work may be on a stream that DLPack was never told of.
  cudaStream_t user = GENERATE(false, true) ? stream() : consumer;
  const ops::CudaEvent taken = ops::make_cuda_event();
  Gate long_kernel(user);
  for (int id = 0; id < 2; ++id) {
    Lent lent = lend(next(id), {.stream = number});
    cuda(cudaEventRecord(taken.get(), consumer));
    cuda(cudaStreamWaitEvent(user, taken.get(), 0));
    read(user, bytes_of(lent), copies.at(static_cast<std::size_t>(id)));
    Call([&] { lent.reset(); }).get();
  }
  CHECK(push(7, 20ms) == Status::timeout);
  long_kernel.open();
  for (int id = 7; id < 9; ++id) CHECK(next(id).device()->wait({}) == Status::ok);
  CHECK((holds(copies[0], 0) && holds(copies[1], 1)));
}

TEST_CASE_METHOD(Lender, "once nobody collects, DLPack's deleter waits for the whole device") {
  recycler->close();
  cudaStream_t unnamed = stream();
  Lent lent = [&] {
    const ops::Value value = next(3);
    CHECK(value.device()->wait({}) == Status::ok);
    return lend(value, {.stream = -1});
  }();
  read(unnamed, bytes_of(lent), copies[0]);
  lent.reset();
  CHECK(holds(copies[0], 3));
}

TEST_CASE_METHOD(Lender, "a copy on the GPU outlives its batch, and its end waits for any stream") {
  const auto [consumer, number] = any_stream();
  cudaStream_t unnamed = stream();
  Lent copy = lend(next(4), {.stream = number, .copy = true});
  CHECK((copy->flags == DLPACK_FLAG_BITMASK_IS_COPIED &&
         copy->dl_tensor.device.device_type == kDLCUDA));
  for (int id = 5; id < 9; ++id) CHECK(next(id).device()->wait({}) == Status::ok);
  finish(consumer);
  Gate long_kernel(unnamed);
  read(unnamed, bytes_of(copy), copies[0]);
  copy.reset();
  recycler->collect();
  long_kernel.open();
  finish(unnamed);
  CHECK(holds(copies[0], 4));
}

TEST_CASE_METHOD(Lender, "a wait for a batch keeps its limit after the queue has stopped") {
  Gate slow_copy(backend.copy_stream());
  const ops::Value value = next(1);
  channel->cancel();
  std::stop_source source;
  source.request_stop();
  CHECK(value.device()->wait(1ms) == Status::timeout);
  CHECK(value.device()->wait(source.get_token()) == Status::cancelled);
  slow_copy.open();
  CHECK(value.device()->wait({}) == Status::ok);
}

TEST_CASE_METHOD(Lender, "DLPack refuses stream 0, and copies to the host only if it may") {
  const ops::Value value = next(5);
  channel->cancel();
  channel.reset();
  CHECK(value.device()->wait({}) == Status::ok);
  constexpr DLDevice host{kDLCPU, 0};
  CHECK_THROWS_AS(lend(value, {.stream = 0}), std::invalid_argument);
  CHECK_THROWS_AS(lend(value, {.device = host, .copy = false}), ops::CannotLend);
  const Lent lent = lend(value, {.device = host});
  CHECK(lent->flags == DLPACK_FLAG_BITMASK_IS_COPIED);
  CHECK(holds(bytes_of(lent), 5));
}

}  // namespace
}  // namespace penstock::test
