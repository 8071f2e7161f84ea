// penstock-feed: source -> workers -> batches -> DataQueue -> consumer.
//
// The state file is replaced atomically, so Ctrl-C needs no handler and ends the program at once.
#include <exception>
#include <new>

#include "feed/consumer.hpp"

namespace penstock::feed {
namespace {

void run(const Options& options) {
  const ops::CachePlace cache = options.loader.data.cache.value_or(ops::CachePlace());
  if (options.remove_cache) return cache.remove(ops::CacheKey::parse(*options.remove_cache));
  if (options.list_caches) return print_caches(cache.list(), options.json);
  Consumer(options).run();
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
