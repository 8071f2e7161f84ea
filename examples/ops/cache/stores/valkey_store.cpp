#include "ops/cache/stores/valkey_store.hpp"

#include <map>
#include <penstock/task_group.hpp>
#include <penstock/wait_post.hpp>
#include <random>
#include <set>

#include "ops/cache/row_store.hpp"
#include "ops/cache/stores/valkey.hpp"
#include "ops/core/text.hpp"

namespace penstock::ops {
namespace {

using Command = Valkey::Command;
using Reply = Valkey::Reply;
using std::chrono::milliseconds;

// A lock: a key that expires unless its holder renews it. Two holders at once would be harmless,
// since they would store the same entries.
class Lease {
 public:
  Lease(Valkey& server, const std::string& label, milliseconds length, const std::stop_token& stop)
      : server_(server),
        key_(label + ":builder"),
        wakeup_key_(label + ":bell"),
        length_(std::to_string(length.count())) {
    for (;;) {
      const Reply taken = server.run({"SET", key_, holder_, "NX", "PX", length_});
      if (taken->type != REDIS_REPLY_NIL) break;
      server.run({"BLPOP", wakeup_key_, stop.stop_possible() ? "0.1" : "1"});
      if (stop.stop_requested()) throw Cancelled();
    }
    heartbeat_.spawn("cache lease", [this, length](const std::stop_token& done) {
      while (WaitPost().wait({done, length / 4}) == Status::timeout)
        if_held("redis.call('PEXPIRE', KEYS[1], ARGV[2])");
    });
  }
  Lease(const Lease&) = delete;
  Lease& operator=(const Lease&) = delete;

  ~Lease() {
    try {
      if_held(
          "redis.call('DEL', KEYS[1]); redis.call('RPUSH', KEYS[2], 1); redis.call('PEXPIRE', "
          "KEYS[2], ARGV[2])");
    } catch (...) {  // NOLINT(bugprone-empty-catch): the key expires by itself
    }
  }

 private:
  void if_held(const std::string& action) {
    const std::string script = "if redis.call('GET', KEYS[1]) == ARGV[1] then " + action + " end";
    server_.run({"EVAL", script, "2", key_, wakeup_key_, holder_, length_});
  }

  Valkey& server_;
  const std::string key_, wakeup_key_, length_;
  const std::string holder_ = formatted("{}-{}", std::random_device()(), std::random_device()());
  TaskGroup heartbeat_;
};

class ValkeyStore final : public Store {
 public:
  ValkeyStore(const std::string& url, CacheKey key, milliseconds lease)
      : server_(url), label_(key.label()), lease_(lease) {}

  void get(std::span<const std::uint64_t> numbers, const Found& found) override {
    std::vector<std::string> keys(numbers.size());
    std::vector<Command> commands(numbers.size());
    for (std::size_t i = 0; i < numbers.size(); ++i) {
      keys[i] = key_of(numbers[i]);
      commands[i] = {"GET", keys[i]};
    }
    server_.run(commands, [&](std::size_t index, Reply reply) {
      if (reply->type != REDIS_REPLY_STRING) return;
      const Bytes bytes = std::as_bytes(std::span(reply->str, reply->len));
      found(index, bytes, std::move(reply));
    });
  }

  bool put(std::span<const Entry> entries) override {
    std::vector<std::string> keys(entries.size());
    std::vector<Command> commands(entries.size());
    for (std::size_t i = 0; i < entries.size(); ++i) {
      const auto& [number, bytes] = entries[i];
      keys[i] = key_of(number);
      commands[i] = {"SET", keys[i], {reinterpret_cast<const char*>(bytes.data()), bytes.size()}};
    }
    server_.run(commands, [](std::size_t, const Reply&) {});
    return true;
  }

  void erase(std::uint64_t number) override { server_.run({"UNLINK", key_of(number)}); }

  Lock lock(const std::stop_token& stop) override {
    return std::make_shared<Lease>(server_, label_, lease_, stop);
  }

  std::string name() const override { return server_.url(); }

 private:
  std::string key_of(std::uint64_t number) const { return formatted("{}:{}", label_, number); }

  Valkey server_;
  std::string label_;
  milliseconds lease_;
};

// Runs `verb` on each entry whose label matches.
void for_each_entry(const std::string& url, const std::string& labels, std::string_view verb,
                    const std::function<void(std::string_view key, long long answer)>& take) {
  Valkey server(url);
  const std::string pattern = labels + ":[0-9]*";
  std::set<std::string, std::less<>> seen;  // a scan may give a key twice
  std::string cursor = "0";
  do {
    const Reply page = server.run({"SCAN", cursor, "MATCH", pattern, "COUNT", "1000"});
    if (page->elements != 2)
      throw std::runtime_error("the cache " + server.url() + " does not answer as Valkey does");
    cursor = page->element[0]->str;
    std::vector<Command> commands;
    for (const redisReply* const key :
         std::span(page->element[1]->element, page->element[1]->elements)) {
      if (seen.emplace(key->str).second) commands.push_back({verb, key->str});
    }
    server.run(commands, [&](std::size_t index, const Reply& reply) {
      take(commands[index][1], reply->integer);
    });
  } while (cursor != "0");
}

}  // namespace

std::shared_ptr<Store> valkey_store(const std::string& url, CacheKey key, milliseconds lease) {
  return std::make_shared<ValkeyStore>(url, key, lease);
}

std::vector<CacheSize> list_valkey_caches(const std::string& url) {
  std::map<std::uint64_t, std::uint64_t> sizes;
  for_each_entry(url, std::string(cache_label_prefix) + '*', "STRLEN",
                 [&](std::string_view key, long long length) {
                   if (const auto cache = CacheKey::from_label(key.substr(0, key.find(':'))))
                     sizes[cache->hash] += static_cast<std::uint64_t>(length);
                 });
  std::vector<CacheSize> caches;
  caches.reserve(sizes.size());
  for (const auto& [hash, bytes] : sizes) caches.push_back({{hash}, bytes});
  return caches;
}

void remove_valkey_stamps(const std::string& url) {
  for_each_entry(url, formatted("{}/*", stamps_label), "UNLINK",
                 [](std::string_view, long long) {});
}

bool remove_valkey_cache(const std::string& url, CacheKey key) {
  // The manifest goes first, so that what an interrupted removal leaves does not pass as whole.
  bool existed =
      Valkey(url).run({"UNLINK", formatted("{}:{}", key.label(), RowStore::manifest)})->integer !=
      0;
  for_each_entry(url, key.label(), "UNLINK", [&](std::string_view, long long) { existed = true; });
  return existed;
}

}  // namespace penstock::ops
