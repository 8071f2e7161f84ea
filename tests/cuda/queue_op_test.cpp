// CudaQueueOp and its kernel. On the simulated runtime and on a GPU.
#include <algorithm>

#include "cuda/cuda_rig.hpp"
#include "ops/interop/cuda_queue_op.hpp"
#include "ops/numbers.hpp"
#include "ops/pipeline/mappable_leaf_op.hpp"
#include "ops/sources/generated_source.hpp"
#include "support/check.hpp"
#include "support/threads.hpp"

namespace penstock::test {
namespace {

ops::BatchOp noise(std::uint64_t rows, const ops::Shape& shape, std::size_t batch_size,
                   bool normalize = true, const ops::Normalization& normalization = {}) {
  return {ops::MappableLeafOp(ops::GeneratedSource(rows, shape)),
          {.size = batch_size, .normalize = normalize, .normalization = normalization}};
}

ops::BatchOp standardized(ops::DataType type) {
  return noise(5, {64, 64, 3}, 4, true, {{0.485F, 0.456F, 0.406F}, {0.229F, 0.224F, 0.225F}, type});
}

TEST_CASE_METHOD(Rig, "batches normalized on the GPU have the host's bits") {
  const ops::BatchOp batches =
      GENERATE(noise(10, {33, 17, 3}, 4), noise(9, {28, 28}, 9), noise(3, {1, 300, 5}, 2),
               noise(66'000, {1, 1, 1}, 66'000), noise(2, {0, 4, 3}, 2),
               noise(7, {5, 5, 3}, 3, false), standardized(ops::DataType::float32),
               standardized(ops::DataType::float16), standardized(ops::DataType::bfloat16));
  const ops::RunOptions run{.workers = 3, .epochs = 2};
  cudaStream_t consumer = stream();
  ops::DataQueueOp on_host(batches, run);
  ops::CudaQueueOp on_gpu(batches, run);
  for (Status status = Status::ok; status != Status::closed;) {
    const auto expected = on_host.pop();
    const auto batch = on_gpu.pop(consumer);
    status = expected.status();
    REQUIRE(batch.status() == status);
    if (!batch) continue;
    REQUIRE(batch->info().columns == expected->info().columns);
    CHECK(
        (batch->info().ids == expected->info().ids && batch->info().next == expected->info().next));
    for (std::size_t column = 0; column < expected->columns(); ++column) {
      const auto copy = pinned(batch->device(column).size());
      read(consumer, batch->device(column), copy);
      finish(consumer);
      CHECK(std::ranges::equal(copy, expected->device(column)));
    }
  }
}

TEST_CASE_METHOD(Rig, "rows that cannot be normalized end a CudaQueueOp, with the cause") {
  ops::CudaQueueOp feed(
      ops::BatchOp(ops::MappableLeafOp(ops::Numbers(99)), {.size = 2, .normalize = true}));
  for (int attempt = 0; attempt < 2; ++attempt)
    CHECK_THROWS_WITH(feed.pop(stream()), ContainsSubstring("can be normalized, not int64[]"));
}

TEST_CASE_METHOD(Rig, "a pop, and leaving a run, wait for no work on the GPU, and spoil none") {
  const ops::BatchOp batches = noise(40, {8, 8, 3}, 2);
  const ops::RunOptions run{.workers = 2, .prefetch = 3};
  const auto pool = std::make_shared<ops::CudaQueueOp::Pool>(CudaBackend());
  const std::array streams{stream(), stream()};
  const auto copy = pinned(2UZ * 8 * 8 * 3 * sizeof(float));
  {
    ops::CudaQueueOp warm_up(batches, run, pool);  // a GPU may not allocate behind a gate
    while (warm_up.pop(streams[0])) {
    }
    finish(streams[0]);
  }
  Gate long_kernel(streams[0]);
  {
    ops::CudaQueueOp feed(batches, run, pool);
    read(streams[0], feed.pop(streams[0])->device(0), copy);
    CHECK(feed.pop(streams[1])->info().index == 1);
  }
  long_kernel.open();
  finish(streams[1]);
  CHECK(std::ranges::equal(copy, ops::DataQueueOp(batches).pop()->device(0)));
}

TEST_CASE_METHOD(Rig, "a CudaQueueOp that is cancelled says so, and its pool serves the next") {
  const auto pool = std::make_shared<ops::CudaQueueOp::Pool>(CudaBackend());
  for (int run = 0; run < 2; ++run) {
    ops::CudaQueueOp feed(noise(40, {2, 2}, 2), {}, pool);
    CHECK(feed.pop(stream())->info().index == 0);
    feed.cancel();
    CHECK(feed.pop(stream()).status() == Status::cancelled);
  }
}

}  // namespace
}  // namespace penstock::test
