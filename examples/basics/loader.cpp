// Two epochs of augmented batches from a folder of images, or without one from generated images.
#include "ops/loader/loader.hpp"

#include <print>

int main(int argc, char** argv) {
  namespace ops = penstock::ops;
  ops::LoaderOptions options;
  if (argc > 1) options.data.path = argv[1];
  options.data.augment = true;
  options.batch.size = 256;
  options.run.epochs = 2;
  ops::Loader loader(options);
  for (int epoch = 0; epoch < 2; ++epoch) {
    std::size_t rows = 0;
    while (const auto batch = loader.next())
      rows += (*batch)["label"].values<std::int64_t>().size();
    std::println("{}", rows);  // 50000
  }
}
