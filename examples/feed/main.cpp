// penstock-feed: source -> workers -> batches -> DataQueue -> consumer.
//
// What it saves is whole at every moment, so Ctrl-C keeps its default meaning and ends it at once.
#include <exception>
#include <new>

#include "feed/consumer.hpp"
#include "ops/data_queue_op.hpp"

namespace penstock::feed {
namespace {

struct Host {
  using Op = ops::DataQueueOp<>;

  static HostBackend::Stream stream() { return {}; }
  static void finish() {}
  static std::span<const std::byte> read(std::span<const std::byte> column) { return column; }

  HostBackend backend;
};

void run(const Options& options) {
  const ops::CachePlace cache = options.loader.data.cache.value_or(ops::CachePlace());
  if (options.remove_cache) return cache.remove(ops::CacheKey::parse(*options.remove_cache));
  if (options.list_caches) return print_caches(cache.list(), options.json);
  if (options.device.is_cuda) return feed_gpu(options);
  Host host;
  Consumer(options).run(host);
}

}  // namespace
}  // namespace penstock::feed

int main(int argc, char** argv) {
  namespace feed = penstock::feed;
  try {
    if (const auto options = feed::parse_options(argc, argv)) feed::run(*options);
    return 0;
  } catch (const std::bad_alloc&) {
    feed::say("out of memory; try a smaller --batch or fewer --workers");
  } catch (const std::exception& error) {
    feed::say(error.what());
  }
  return 1;
}
