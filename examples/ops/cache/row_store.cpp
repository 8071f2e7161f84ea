#include "ops/cache/row_store.hpp"

#include <xxhash.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <ranges>
#include <stdexcept>

#include "ops/core/random.hpp"

namespace penstock::ops {
namespace {

static_assert(std::endian::native == std::endian::little);

using Word = std::int64_t;
constexpr std::size_t word_size = sizeof(Word);

constexpr std::size_t padded(std::size_t bytes) noexcept {
  return (bytes + word_size - 1) / word_size * word_size;
}

// A store need not align an entry.
std::uint64_t take_word(Store::Bytes& bytes) noexcept {
  std::uint64_t value = 0;
  std::memcpy(&value, bytes.data(), word_size);
  bytes = bytes.subspan(word_size);
  return value;
}

// Checks every size: anyone who can write to a store can make a checksum fit.
bool take_column(Store::Bytes& bytes, const Store::Owner& owner, TensorRow& row) {
  if (bytes.size() < 2 * word_size) return false;
  const std::uint64_t type = take_word(bytes);
  const std::uint64_t rank = take_word(bytes);
  if (type >= data_types.size() || rank > Shape::max_rank || bytes.size() < rank * word_size)
    return false;
  std::array<Word, Shape::max_rank> sizes{};
  for (Word& size : std::span(sizes).first(rank)) size = static_cast<Word>(take_word(bytes));
  try {
    const TensorSpec spec{static_cast<DataType>(type), Shape(std::span(sizes).first(rank))};
    if (bytes.size() < padded(spec.bytes())) return false;
    row.emplace_back(spec, bytes.data(), owner);
    bytes = bytes.subspan(padded(spec.bytes()));
  } catch (const std::logic_error&) {
    return false;
  }
  if (reinterpret_cast<std::uintptr_t>(bytes.data()) % word_size != 0) row.back().own();
  return true;
}

}  // namespace

RowStore::RowStore(std::shared_ptr<Store> store, CacheKey key)
    : store_(std::move(store)), key_(key) {
  if (!store_) throw std::invalid_argument("a cache's store is null");
}

std::size_t RowStore::best_run() const noexcept {
  constexpr std::size_t fewest = 2,
                        most = 16;  // a best_run() of 1 would mean that load_ready() is not called
  const std::size_t largest = largest_->load(std::memory_order_relaxed);
  return largest == 0 ? fewest : std::clamp(Store::most_bytes / largest, fewest, most);
}

void RowStore::note_size(std::uint64_t number, std::size_t bytes) const noexcept {
  if (number < content && bytes > largest_->load(std::memory_order_relaxed))
    largest_->store(bytes, std::memory_order_relaxed);
}

std::uint64_t RowStore::checksum(Store::Bytes entry, std::uint64_t number) const noexcept {
  return XXH3_64bits(entry.data() + word_size, entry.size() - word_size) ^ mix(key_.hash, number);
}

Tensor RowStore::encode(const TensorRow& row) const {
  std::size_t length = 3 * word_size;
  for (const Tensor& column : row)
    length += (2 + column.shape().rank()) * word_size + padded(column.bytes().size());
  note_size(row.id, length);
  Tensor entry(DataType::uint8, {static_cast<Word>(length)});
  std::byte* out = entry.mutable_bytes().data() + word_size;
  const auto add = [&](auto number) {
    const auto value = static_cast<Word>(number);
    out = std::ranges::copy(std::as_bytes(std::span(&value, 1)), out).out;
  };
  add(length);
  add(row.size());
  for (const Tensor& column : row) {
    add(column.type());
    add(column.shape().rank());
    for (const Word size : column.shape().sizes()) add(size);
    const std::size_t size = column.bytes().size();
    out = std::fill_n(std::copy_n(column.bytes().data(), size, out), padded(size) - size,
                      std::byte{});
  }
  const std::uint64_t sum = checksum(entry.bytes(), row.id);
  std::memcpy(entry.mutable_bytes().data(), &sum, word_size);
  return entry;
}

void RowStore::decode(Store::Bytes bytes, const Store::Owner& owner, TensorRow& row) const {
  if (bytes.size() < 3 * word_size) return;
  Store::Bytes rest = bytes;
  const std::uint64_t sum = take_word(rest);
  if (take_word(rest) != bytes.size() || (owner && sum != checksum(bytes, row.id))) return;
  note_size(row.id, bytes.size());
  for (std::uint64_t columns = take_word(rest); columns != 0; --columns) {
    if (!take_column(rest, owner, row)) return row.clear();
    // A label must not keep the whole entry in memory once the image has been made smaller.
    if (owner && row.back().bytes().size() < bytes.size() / 16) row.back().own();
  }
}

void RowStore::get(std::span<TensorRow> rows) const {
  const auto numbers =
      rows | std::views::transform(&TensorRow::id) | std::ranges::to<std::vector>();
  store_->get(numbers, [&](std::size_t index, Store::Bytes bytes, const Store::Owner& owner) {
    decode(bytes, owner, rows[index]);
  });
}

bool RowStore::put_text(std::uint64_t number, std::string_view text) const {
  TensorRow row;
  row.id = number;
  row.emplace_back(TensorSpec{DataType::uint8, {std::ssize(text)}},
                   std::as_bytes(std::span(text)).data());
  const Tensor entry = encode(row);
  return store_->put(std::array{Store::Entry{number, entry.bytes()}});
}

std::optional<std::string> RowStore::get_text(std::uint64_t number) const {
  TensorRow row;
  row.id = number;
  get({&row, 1});
  if (row.empty()) return std::nullopt;
  return std::string(row[0].chars());
}

}  // namespace penstock::ops
