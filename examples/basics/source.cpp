// A source of squares, shuffled, with the odd ones dropped, in batches of 16.
#include <print>

#include "ops/pipeline/data_queue_op.hpp"
#include "ops/pipeline/map_op.hpp"
#include "ops/pipeline/mappable_leaf_op.hpp"

using namespace penstock::ops;

struct Squares : Source {
  std::uint64_t size() const override { return 100; }
  void load(std::uint64_t id, TensorRow& row) const override {
    row.push_back(Tensor::scalar(static_cast<std::int64_t>(id * id)));
  }
};

int main() {
  const MapOp even(MappableLeafOp(Squares(), RandomSampler(100)), [](TensorRow& row, Random&) {
    if (row[0].values<std::int64_t>()[0] % 2 != 0) row.clear();
  });
  DataQueueOp feed(BatchOp(even, {.size = 16}));
  std::int64_t sum = 0;
  while (const auto batch = feed.pop()) {
    for (const std::int64_t square : batch->device<std::int64_t>(0)) sum += square;
  }
  std::println("{}", sum);  // 161700
}
