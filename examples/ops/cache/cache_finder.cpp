#include "ops/cache/cache_finder.hpp"

#include <stdexcept>

#include "ops/core/text.hpp"

namespace penstock::ops {
namespace {

std::optional<std::uint64_t> content_in(const RowStore& store) {
  return store.get_text(RowStore::content).and_then([](const std::string& text) {
    return whole_number<std::uint64_t>(text);
  });
}

// Runs `step` and ignores its failure: a cache on a read-only mount can still be read.
template <class Step>
void if_writable(Step step) {
  try {
    step();
  } catch (const std::runtime_error&) {  // NOLINT(bugprone-empty-catch): the rows show other faults
  }
}

// Of the ranks that start together, one reads the files while the others wait.
std::uint64_t content_hash(const CachePlace& place, const CachedFiles& files,
                           const std::stop_token& stop) {
  if (!files.stamp) return files.hash_content();
  std::optional<RowStore> stamp;
  Store::Lock hashing;
  std::optional<std::uint64_t> known;
  if_writable([&] {
    stamp = CachePlace{place.where}.open({*files.stamp, /*is_stamp=*/true}, files.description);
    known = content_in(*stamp);
    if (known) return;
    hashing = stamp->store().lock(stop);
    known = content_in(*stamp);
  });
  if (known) return *known;
  const std::uint64_t content = files.hash_content();
  if (stamp) if_writable([&] { stamp->put_text(RowStore::content, std::to_string(content)); });
  return content;
}

}  // namespace

RowStore find_cache(const CachePlace& place, const CachedFiles& files,
                    const std::stop_token& stop) {
  const std::uint64_t content = content_hash(place, files, stop);
  const CacheKey key = files.key_of(content);
  if (auto found = place.find(key)) return *found;
  if (const auto older = place.find(files.key_by_name)) {
    const std::optional<std::uint64_t> owner = content_in(*older);
    if (owner == content) return *older;
    if (!owner && files.holds_ours(*older)) {
      if_writable([&] { older->put_text(RowStore::content, std::to_string(content)); });
      return *older;
    }
  }
  return place.open(key, files.description);
}

}  // namespace penstock::ops
