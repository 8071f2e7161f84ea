// One set of tests for every store, and the cache ops on each.
#include <numeric>

#include "ops/cache/cache_op.hpp"
#include "ops/cache/stores/disk_store.hpp"
#include "ops/cache/stores/memory_store.hpp"
#include "ops/cache/stores/valkey_store.hpp"
#include "ops/numbers.hpp"
#include "ops/pipeline/mappable_leaf_op.hpp"
#include "ops/sampling/samplers.hpp"
#include "ops/scratch_folder.hpp"
#include "ops/valkey_server.hpp"
#include "support/check.hpp"
#include "support/items.hpp"

namespace penstock::ops {
namespace {

using namespace std::chrono_literals;
using test::ContainsSubstring;

constexpr CacheKey key{7};
constexpr std::uint64_t roomy = 1U << 28U;
constexpr std::uint64_t tight = 4'000'000;

// Each open() is another user of the same entries.
class Place {
 public:
  explicit Place(std::uint64_t budget = roomy)
      : kind_(GENERATE(as<std::string>(), "memory", "spilling", "disk", "valkey")),
        budget_(budget) {
    UNSCOPED_INFO(kind_);
    if (kind_ == "valkey")
      Valkey(server_.emplace().url())
          .run({"CONFIG", "SET", "maxmemory", std::to_string(budget + 2'000'000)});
    memory_ = kind_ == "spilling" && budget == roomy ? memory_store(1000, folder_.path)
                                                     : memory_store(budget, std::nullopt);
  }

  RowStore open() const {
    return {server_           ? valkey_store(server_->url(), key, 400ms)
            : kind_ == "disk" ? disk_store(folder_.path, key, budget_)
                              : memory_,
            key};
  }

  bool is_server() const noexcept { return server_.has_value(); }

 private:
  std::string kind_;
  std::uint64_t budget_;
  test::ScratchFolder folder_;
  std::optional<test::ValkeyServer> server_;
  std::shared_ptr<Store> memory_;
};

void add_ballast(TensorRow& row) {
  std::ranges::fill(row.emplace_back(DataType::uint8, Shape{100'000}).mutable_bytes(),
                    std::byte{1});
}

struct Counting final : Stream {
  explicit Counting(std::int64_t rows, std::function<void(std::int64_t)> meddle = {})
      : rows_(rows), meddle_(std::move(meddle)) {}

  bool next(TensorRow& row, std::string& name) override {
    if (meddle_) meddle_(next_);
    name = std::to_string(next_) + "\xFF";
    row.push_back(Tensor::scalar(next_));
    return next_++ < rows_;
  }

 private:
  std::int64_t rows_, next_ = 0;
  std::function<void(std::int64_t)> meddle_;
};

Values epoch_of(const Shared<Source>& source, const Shared<Sampler>& sampler,
                std::uint64_t epoch = 0) {
  Values all;
  for (const Values& batch :
       batches_of(BatchOp(MappableLeafOp(source, sampler), {.size = 7}),
                  {.workers = 4, .epochs = epoch + 1, .start = {epoch, 0, 0}}))
    all.insert(all.end(), batch.begin(), batch.end());
  return all;
}

TEST_CASE("a store gives back what it was given, to any of its users") {
  const Place place;
  const RowStore one = place.open();
  const RowStore other = place.open();
  const std::string large(3'000'000, '\0');
  CHECK_FALSE(other.get_text(0));
  CHECK((one.put_text(0, "") && one.put_text(1, large) && one.put_text(RowStore::manifest, "a")));
  CHECK((other.get_text(0) == "" && other.get_text(1) == large &&
         other.get_text(RowStore::manifest) == "a"));
  other.store().erase(1);
  other.store().erase(1);
  CHECK_FALSE(one.get_text(1));
  CHECK((one.put_text(0, "mended") && other.get_text(0) == "mended"));
}

TEST_CASE("a store's lock has one holder, however long it is held") {
  const Place place;
  const RowStore one = place.open();
  const RowStore other = place.open();
  Store::Lock held = one.store().lock({});
  std::stop_source source;
  test::Call stopped([&] { return other.store().lock(source.get_token()); });
  test::Call waiter([&] { return other.store().lock({}) != nullptr; });
  std::this_thread::sleep_for(600ms);  // longer than a lease
  CHECK_FALSE((waiter.is_done() || stopped.is_done()));
  source.request_stop();
  CHECK_THROWS_AS(stopped.get(), Cancelled);
  held.reset();
  CHECK(waiter.get());
}

TEST_CASE("a forked child does not keep a disk store's lock") {
  const test::ScratchFolder folder;
  const auto store = disk_store(folder.path, key, roomy);
  Store::Lock held = store->lock({});
  const pid_t child = fork();
  if (child == 0) _exit(pause());
  held.reset();
  CHECK(store->lock({}) != nullptr);
  kill(child, SIGKILL);
  waitpid(child, nullptr, 0);
}

TEST_CASE("an entry of version 1 opens, and no damaged or misplaced one does") {
  const RowStore rows(memory_store(0), key);
  const std::array<std::uint64_t, 10> words{0xC8E12F1C33A07171,    80, 2, 2, 1, 3,
                                            0x0000'0003'FFFF'0001, 4,  0, 42};
  const auto bytes = std::as_bytes(std::span(words));
  const auto decoded = [&](Store::Bytes entry, std::uint64_t id = 5) {
    TensorRow row;
    row.id = id;
    rows.decode(entry, std::make_shared<int>(), row);
    return row;
  };
  const TensorRow row = decoded(bytes);
  REQUIRE(row.size() == 2);
  CHECK(std::ranges::equal(row[0].values<std::int16_t>(), std::array{1, -1, 3}));
  CHECK(row[1].values<std::int64_t>()[0] == 42);
  CHECK(std::ranges::equal(rows.encode(row).bytes(), bytes));
  CHECK(decoded(bytes, 6).empty());
  for (std::size_t i = 0; i < bytes.size(); ++i) {
    std::vector<std::byte> damaged(bytes.begin(), bytes.end());
    damaged[i] ^= std::byte{1};
    REQUIRE((decoded(damaged).empty() && decoded(bytes.first(i)).empty()));
  }
}

TEST_CASE("a lookup loads each row once, and keeps the sampler's order") {
  const Place place;
  std::atomic<int> loads = 0;
  const Numbers plain(40);
  const Numbers counted(
      40, [&](std::uint64_t, TensorRow&) { ++loads, std::this_thread::sleep_for(200us); });
  const ReplacementSampler sampler(40, 1000);
  {
    const auto cache = std::make_shared<CacheLookupOp>(counted, place.open());
    DataQueueOp feed(BatchOp(MappableLeafOp(cache, sampler), {}), {.workers = 7, .epochs = 2});
    for (const std::size_t expected : {40U, 0U}) {
      std::size_t misses = 0;
      while (const auto batch = feed.pop()) misses += batch->info().cache_misses;
      CHECK(misses == expected);
    }
    for (const std::uint64_t epoch : {0U, 1U})
      CHECK(epoch_of(cache, sampler, epoch) == epoch_of(plain, sampler, epoch));
  }
  CHECK(loads == 40);
  place.open().store().erase(9);
  CHECK(epoch_of(std::make_shared<CacheLookupOp>(counted, place.open()), sampler) ==
        epoch_of(plain, sampler));
  CHECK(loads == 41);
}

TEST_CASE("when a store is full, a build says so, and a lookup goes on unless it is a server's") {
  const Place place(tight);
  if (place.is_server()) {
    const auto cache = std::make_shared<CacheLookupOp>(Numbers(100), place.open(), add_ballast);
    CHECK_THROWS_WITH(epoch_of(cache, SequentialSampler(100)), ContainsSubstring("out of memory"));
    return;
  }
  const RandomSampler sampler(100);
  std::atomic<int> loads = 0;
  for (const std::uint64_t epoch : {0U, 1U}) {
    const auto cache = std::make_shared<CacheLookupOp>(
        Numbers(100), place.open(), [&](TensorRow& row) { ++loads, add_ballast(row); });
    CHECK(epoch_of(cache, sampler, epoch) == epoch_of(Numbers(100), sampler, epoch));
  }
  CAPTURE(loads);
  CHECK((loads > 110 && loads < 200));
  CHECK_THROWS_WITH(
      CacheOp([] { return std::make_unique<Counting>(100); }, place.open(), add_ballast),
      ContainsSubstring("is full"));
}

TEST_CASE("a CacheOp numbers rows in stream order, and any sampler drives it") {
  const Place place;
  const auto uneven = [](TensorRow& row) {
    std::this_thread::sleep_for(row.id % 5 == 0 ? 500us : 0us);
  };
  const auto open = [] { return std::make_unique<Counting>(200); };
  const auto cache = std::make_shared<CacheOp>(open, place.open(), uneven, 7);
  CHECK((cache->has_built() && cache->size() == 200));
  const RandomSampler sampler(200);
  for (const std::uint64_t epoch : {0U, 1U})
    CHECK(epoch_of(cache, sampler, epoch) == epoch_of(Numbers(200), sampler, epoch));
  const CacheOp again(open, place.open());
  CHECK((!again.has_built() && again.name_of(3) == "3\xFF"));

  place.open().store().erase(9);
  CHECK_THROWS_WITH(epoch_of(cache, sampler), ContainsSubstring("lost or damaged"));
  CHECK(CacheOp(open, place.open()).has_built());
}

TEST_CASE("of pipelines that start together one builds, and another takes over if it fails") {
  const Place place;
  std::atomic<int> builds = 0;
  std::atomic<int> whole = 0;
  const auto open = [&] {
    return std::make_unique<Counting>(50, [is_first = builds++ == 0](std::int64_t row) {
      std::this_thread::sleep_for(200us);
      if (is_first && row == 30) throw test::Boom();
    });
  };
  const auto run = [&](std::size_t) {
    whole +=
        epoch_of(std::make_shared<CacheOp>(open, place.open()), SequentialSampler(50)).size() == 50
            ? 1
            : 0;
  };
  CHECK_THROWS_AS(test::together(5, run), test::Boom);
  CHECK((builds == 2 && whole == 4));
}

TEST_CASE("a build can be stopped, and then does not pass as whole") {
  const Place place;
  std::stop_source source;
  const auto endless = [&] {
    return std::make_unique<Counting>(1'000'000'000, [&](std::int64_t row) {
      if (row == 100) source.request_stop();
    });
  };
  CHECK_THROWS_AS(CacheOp(endless, place.open(), {}, 2, source.get_token()), Cancelled);
  CHECK(CacheOp([] { return std::make_unique<Counting>(0); }, place.open()).has_built());
}

}  // namespace
}  // namespace penstock::ops
