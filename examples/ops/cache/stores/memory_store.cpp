#include "ops/cache/stores/memory_store.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <mutex>
#include <penstock/queue.hpp>
#include <shared_mutex>
#include <unordered_map>

#include "ops/core/tensor.hpp"
#include "ops/core/text.hpp"
#include "ops/io/files.hpp"

namespace penstock::ops {
namespace {

class MemoryStore final : public Store {
 public:
  MemoryStore(std::uint64_t budget, std::optional<std::filesystem::path> spill) : budget_(budget) {
    if (spill) spill_.emplace(*std::move(spill));
    (void)free_.push({});
    // Pages are taken as they are filled. Huge ones save most of the faults.
    void* const memory = ::mmap(nullptr, budget_ + 1, PROT_READ | PROT_WRITE,
                                MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory == MAP_FAILED)
      throw std::length_error(formatted("cannot reserve {} bytes for the cache", budget));
    memory_ = static_cast<std::byte*>(memory);
    ::madvise(memory, budget_, MADV_HUGEPAGE);
  }
  MemoryStore(const MemoryStore&) = delete;
  MemoryStore& operator=(const MemoryStore&) = delete;
  ~MemoryStore() override { ::munmap(memory_, budget_ + 1); }

  void get(std::span<const std::uint64_t> numbers, const Found& found) override {
    const std::vector<std::optional<Location>> places = places_of(numbers);
    for (std::size_t i = 0; i < numbers.size(); ++i) {
      const std::optional<Location>& place = places[i];
      if (!place) continue;
      if (!place->spilled) {
        found(i, {memory_ + place->offset, place->size}, nullptr);
        continue;
      }
      if (const auto bytes = read_part(spill_->descriptor(), place->offset, place->size))
        found(i, bytes->bytes(), bytes);
    }
  }

  bool put(std::span<const Entry> entries) override {
    for (const auto& [number, bytes] : entries) {
      const std::optional<Location> place = write(bytes);
      if (!place) return false;
      const std::lock_guard lock(indexing_);
      pages_[number / page][number % page] = place;
    }
    return true;
  }

  bool is_slow() const override { return false; }

  void erase(std::uint64_t number) override {
    const std::lock_guard lock(indexing_);
    pages_[number / page][number % page].reset();
  }

  Lock lock(const std::stop_token& stop) override {
    if (!free_.pop(stop)) throw Cancelled();
    return {this, [](MemoryStore* self) { (void)self->free_.push({}); }};
  }

  std::string name() const override { return "memory"; }

 private:
  struct Location {
    std::uint64_t offset;
    std::size_t size;
    bool spilled;
  };
  struct Token {};

  static constexpr std::size_t alignment = 64, index_cost = 64, page = 512;

  // Looks up all the numbers at once, so that the CPU cache misses of scattered rows overlap.
  std::vector<std::optional<Location>> places_of(std::span<const std::uint64_t> numbers) {
    std::vector<std::optional<Location>> places(numbers.size());
    const std::shared_lock lock(indexing_);
    for (std::size_t i = 0; i < numbers.size(); ++i) {
      if (const auto found = pages_.find(numbers[i] / page); found != pages_.end())
        places[i] = found->second[numbers[i] % page];
    }
    for (const std::optional<Location>& place : places) {
      if (!place || place->spilled || place->size == 0) continue;
      // Where an entry's first and last columns are described.
      __builtin_prefetch(memory_ + place->offset);
      __builtin_prefetch(memory_ + place->offset + place->size - 1);
    }
    return places;
  }

  std::optional<Location> write(Bytes bytes) {
    const std::size_t size = (bytes.size() + alignment - 1) / alignment * alignment;
    std::unique_lock lock(allocating_);
    const bool fits = charged_ + size + index_cost <= budget_;
    const std::uint64_t offset = used_;
    if (fits) {
      charged_ += size + index_cost;
      used_ += size;
    }
    lock.unlock();
    if (fits) {
      std::ranges::copy(bytes, memory_ + offset);
      return Location{offset, bytes.size(), /*spilled=*/false};
    }
    if (!spill_) return std::nullopt;
    return spill_->append(bytes).transform(
        [&](std::uint64_t spilled) { return Location{spilled, bytes.size(), /*spilled=*/true}; });
  }

  const std::uint64_t budget_;
  std::optional<SpillFile> spill_;
  std::byte* memory_ = nullptr;
  Queue<Token> free_{1};

  std::mutex allocating_;
  std::uint64_t used_ = 0, charged_ = 0;

  // Numbers are mostly dense, so this map is small enough to stay in the processor's cache.
  std::shared_mutex indexing_;
  std::unordered_map<std::uint64_t, std::array<std::optional<Location>, page>> pages_;
};

}  // namespace

std::shared_ptr<Store> memory_store(std::uint64_t budget,
                                    std::optional<std::filesystem::path> spill) {
  return std::make_shared<MemoryStore>(budget, std::move(spill));
}

}  // namespace penstock::ops
