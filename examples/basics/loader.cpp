// Two epochs of augmented batches from a folder of images, or without one from generated images.
#include <print>

#include "ops/loader/loader.hpp"
#include "ops/pipeline/data_queue_op.hpp"

int main(int argc, char** argv) {
  namespace ops = penstock::ops;
  ops::LoaderOptions options{.data = {.augment = true}, .batch = {.size = 256}};
  if (argc > 1) options.data.path = argv[1];
  const ops::Loader loader(options);
  ops::DataQueueOp feed(loader.batches(), {.epochs = 2});
  for (int epoch = 0; epoch < 2; ++epoch) {
    std::size_t rows = 0;
    while (const auto batch = feed.pop()) rows += batch->device<std::int64_t>(1).size();  // labels
    std::println("{}", rows);                                                             // 50000
  }
}
