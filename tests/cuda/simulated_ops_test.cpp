// What only the simulated runtime can show of the ops: several GPUs, an older driver, the memory.
#include <cstdlib>

#include "cuda/cuda_rig.hpp"
#include "cuda/sim/controls.hpp"
#include "ops/interop/cuda_batch.hpp"
#include "ops/interop/cuda_queue_op.hpp"
#include "ops/pipeline/mappable_leaf_op.hpp"
#include "ops/sources/generated_source.hpp"
#include "support/check.hpp"

namespace penstock::test {
namespace {

TEST_CASE_METHOD(Rig, "a rank takes its own GPU, and makes no context on another") {
  sim::boot(4, GENERATE(12000, 13000));
  ::setenv("LOCAL_RANK", "6", 1);
  const int own = ops::own_gpu();
  ::unsetenv("LOCAL_RANK");
  CHECK(own == 2);
  {
    const CudaBackend backend(own);
    const auto recycler = std::make_shared<ops::CudaRecycler>(backend);
    const ops::BatchOp batches(ops::MappableLeafOp(ops::GeneratedSource(40, {4, 4, 3})),
                               {.size = 4, .normalize = true});
    ops::CudaQueueOp feed(batches, {.workers = 2}, backend);
    while (auto popped = feed.pop(recycler->stream())) {
      ops::CudaBatch batch(*std::move(popped), recycler);
      const auto labels = batch.copy(batch.batch().device(1), std::nullopt);
      std::array<std::int64_t, 4> values{};
      labels->memory->read({labels->bytes, sizeof values},
                           std::as_writable_bytes(std::span(values)).data());
      CHECK(std::cmp_equal(values[3], batch.batch().info().ids[3] % 10));
      recycler->collect();
    }
  }
  CHECK(sim::contexts() == std::set{2});
  CHECK(ops::own_gpu() == 0);
  cuda(cudaSetDevice(3));
  CHECK(ops::own_gpu() == 3);
}

TEST_CASE_METHOD(Rig, "a loop holds two batches as floats, and a new run allocates nothing") {
  constexpr std::size_t bytes = 4UZ * 64 * 64 * 3;
  const ops::BatchOp batches(ops::MappableLeafOp(ops::GeneratedSource(40, {64, 64, 3})),
                             {.size = 4, .normalize = true});
  const auto pool = std::make_shared<ops::CudaQueueOp::Pool>(CudaBackend());
  cudaStream_t consumer = stream();
  for (int run = 0; run < 3; ++run) {
    ops::CudaQueueOp feed(batches, {.workers = 8, .prefetch = 1}, pool);
    Result<ops::CudaQueueOp::Batch> held(Status::empty);
    for (int step = 0; step < 5; ++step) REQUIRE((held = feed.pop(consumer)));
  }
  CHECK(sim::allocated().pinned / bytes == 2);
  CHECK(sim::allocated().device / bytes == 2 + 2 * sizeof(float));
  auto calls = sim::calls();
  CHECK((calls["cudaHostAlloc"] == 2 && calls["cudaMalloc"] == 4));
  CHECK(calls["cudaFree"] + calls["cudaFreeHost"] + calls["cudaDeviceSynchronize"] == 0);
}

}  // namespace
}  // namespace penstock::test
