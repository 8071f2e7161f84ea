// The ops on machines that only the simulated runtime can be: several GPUs, or an older driver.
#include <cstdlib>

#include "cuda/cuda_rig.hpp"
#include "cuda/sim/controls.hpp"
#include "ops/cuda_batch.hpp"
#include "ops/data_queue_op.hpp"
#include "ops/generated_source.hpp"
#include "ops/mappable_leaf_op.hpp"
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
                               {.size = 4});
    ops::DataQueueOp feed(batches, {.workers = 2}, backend);
    while (auto popped = feed.pop(backend.copy_stream())) {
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

}  // namespace
}  // namespace penstock::test
