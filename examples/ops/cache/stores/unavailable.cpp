// Stubs for a build without LMDB and hiredis. The memory store needs neither.
#include <stdexcept>

#include "ops/cache/stores/disk_store.hpp"
#include "ops/cache/stores/valkey_store.hpp"

namespace penstock::ops {
namespace {

std::runtime_error no_stores() {
  return std::runtime_error(
      "built with only the memory cache, since the others need LMDB and hiredis; "
      "./dev installs them if conda or micromamba is on PATH");
}

}  // namespace

std::shared_ptr<Store> disk_store(const std::filesystem::path& /*folder*/, CacheKey /*key*/,
                                  std::uint64_t /*budget*/) {
  throw no_stores();
}
std::vector<CacheSize> list_disk_caches(const std::filesystem::path& /*folder*/) {
  throw no_stores();
}
bool remove_disk_cache(const std::filesystem::path& /*folder*/, CacheKey /*key*/) {
  throw no_stores();
}

std::shared_ptr<Store> valkey_store(const std::string& /*url*/, CacheKey /*key*/,
                                    std::chrono::milliseconds /*lease*/) {
  throw no_stores();
}
std::vector<CacheSize> list_valkey_caches(const std::string& /*url*/) { throw no_stores(); }
void remove_valkey_stamps(const std::string& /*url*/) { throw no_stores(); }
bool remove_valkey_cache(const std::string& /*url*/, CacheKey /*key*/) { throw no_stores(); }

}  // namespace penstock::ops
