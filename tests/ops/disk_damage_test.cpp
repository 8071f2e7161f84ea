// The disk store's index: a sound one always opens, and a damaged one never crashes, hangs or lies.
#include <fstream>
#include <random>

#include "ops/cache/row_store.hpp"
#include "ops/cache/stores/disk_store.hpp"
#include "ops/io/files.hpp"
#include "ops/scratch_folder.hpp"
#include "support/check.hpp"

namespace penstock::ops {
namespace {

constexpr CacheKey damaged_key{7};
constexpr std::uint64_t entries = 300;

// Some lie within LMDB's pages, some have their own, and some are at the border.
std::string text_of(std::uint64_t number) {
  constexpr std::array<std::size_t, 5> sizes{1, 300, 1976, 1984, 9000};
  return std::string(sizes[number % sizes.size()], static_cast<char>('a' + number % 26));
}

RowStore open(const test::ScratchFolder& folder) {
  return {disk_store(folder.path, damaged_key, 1U << 28U), damaged_key};
}

// Returns how many it had to store.
std::size_t read_and_mend(const RowStore& store) {
  std::vector<Tensor> encoded;
  std::vector<Store::Entry> missing;
  for (std::uint64_t number = 0; number < entries; ++number) {
    const std::string right = text_of(number);
    if (const auto text = store.get_text(number)) {
      if (*text != right) FAIL("a wrong entry " << number);
      continue;
    }
    TensorRow row;
    row.id = number;
    row.emplace_back(TensorSpec{DataType::uint8, {std::ssize(right)}},
                     std::as_bytes(std::span(right)).data());
    missing.push_back({number, encoded.emplace_back(store.encode(row)).bytes()});
  }
  const bool fits = store.store().put(missing);
  CHECK(fits);
  return missing.size();
}

TEST_CASE("a sound index opens after any changes") {
  const test::ScratchFolder folder;
  std::mt19937 random(1);
  for (int round = 0; round < 20; ++round) {
    const RowStore store = open(folder);
    const std::size_t mended = read_and_mend(store);
    CHECK((round == 0 ? mended == entries : mended <= 16));
    // A reader keeps pages from being used again, so the free list grows.
    Store::Owner reader;
    store.store().get(std::array{std::uint64_t{0}},
                      [&](auto, auto, const Store::Owner& owner) { reader = owner; });
    for (int i = 0; i < 15; ++i) store.store().erase(random() % entries);
    const std::uint64_t number = random() % entries;
    CHECK(store.put_text(number, std::string(random() % 2'000'000, '?')));
    store.store().erase(number);
  }
}

TEST_CASE("random bytes in the index give a clear error, or entries to load again") {
  const test::ScratchFolder folder;
  for (const std::uint64_t number : {5U, 104U, 209U}) {
    const RowStore store = open(folder);
    read_and_mend(store);
    store.store().erase(number);
  }
  const std::filesystem::path file = folder.path / damaged_key.label() / "data.mdb";
  const Tensor sound = read_file(file.c_str());
  constexpr std::size_t page = 4096;
  std::vector<std::size_t> structure;  // the bytes that are not an entry's letters, or padding
  for (std::size_t i = 0; i < sound.bytes().size(); ++i) {
    const auto byte = std::to_integer<char>(sound.bytes()[i]);
    if ((byte < 'a' || byte > 'z') && (byte != 0 || i % page < 160)) structure.push_back(i);
  }

  std::mt19937 random(2);
  int refused = 0;
  int mended = 0;
  for (int trial = 0; trial < 400; ++trial) {
    Tensor damaged = sound.clone();
    for (int i = 0; i <= trial % 4; ++i) {
      const std::size_t place = trial % 5 == 0 ? random() % 2 * page + random() % 152
                                               : structure[random() % structure.size()];
      damaged.mutable_bytes()[place] ^=
          static_cast<std::byte>(trial % 2 == 0 ? 1U << random() % 8 : random());
    }
    std::fstream(file, std::ios::in | std::ios::out | std::ios::binary)
        .write(reinterpret_cast<const char*>(damaged.bytes().data()), std::ssize(damaged.bytes()));
    INFO("trial " << trial);
    try {
      mended += read_and_mend(open(folder)) > 1 ? 1 : 0;
      const std::size_t still_missing = read_and_mend(open(folder));
      CHECK(still_missing == 0);
    } catch (const std::runtime_error& error) {
      CHECK_THAT(error.what(), test::ContainsSubstring("remove it"));
      ++refused;
    }
  }
  CHECK(refused > 50);
  CHECK(mended > 20);
}

}  // namespace
}  // namespace penstock::ops
