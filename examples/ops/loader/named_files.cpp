#include "ops/loader/named_files.hpp"

#include <string>
#include <vector>

#include "ops/core/digest.hpp"
#include "ops/io/files.hpp"

namespace penstock::ops {
namespace {

// An entry has the prepared columns that are not values, and then the hash.
class CheckedCache {
 public:
  CheckedCache(RowStore store, Prepare prepare)
      : store_(std::move(store)), prepare_(std::move(prepare)) {}

  void prepare(TensorRow& row) {
    std::vector<std::size_t> columns;
    Digest digest;
    for (std::size_t column = 0; column < row.size(); ++column) {
      if (row.role_of(column) == Role::value) continue;
      columns.push_back(column);
      digest.add(0, to_string(row[column].spec()));
      digest.add(row.role_of(column) == Role::image ? 1 : 2, row[column].bytes());
    }
    Tensor hash = Tensor::scalar(digest.value());

    TensorRow entry;
    entry.id = row.id;
    store_.get({&entry, 1});
    row.is_cache_miss = entry.size() != columns.size() + 1 || entry.back().chars() != hash.chars();
    if (!row.is_cache_miss) {
      for (std::size_t i = 0; i < columns.size(); ++i) {
        if (store_.store().is_slow()) entry[i].own();  // another process may replace the entry
        row[columns[i]] = std::move(entry[i]);
      }
      return;
    }
    prepare_(row);
    if (!entry.empty()) return;  // other runs may be reading it
    for (const std::size_t column : columns)
      entry.emplace_back(row[column].spec(), row[column].bytes().data());
    entry.push_back(std::move(hash));
    const auto bytes = std::make_shared<const Tensor>(store_.encode(entry));
    writer_.put({row.id, bytes->bytes()}, bytes);
  }

 private:
  const RowStore store_;
  const Prepare prepare_;
  EntryWriter writer_{store_.store()};
};

}  // namespace

MapOp::Function after_reading_files(MapOp::Function then) {
  return [then = std::move(then)](TensorRow& row, Random& random) {
    std::vector<std::string> paths;
    for (std::size_t column = 0; column < row.size(); ++column) {
      if (row[column].type() != DataType::text || !row.schema->lists_images() ||
          row.role_of(column) == Role::value)
        continue;
      paths.emplace_back(row[column].chars());
      naming_file(paths.back(), [&] { row[column] = read_file(paths.back().c_str()); });
    }
    try {
      then(row, random);
    } catch (const BadRow& cause) {
      if (paths.empty()) throw;
      throw DataError(joined(paths, std::identity(), " with "), cause.what());
    }
  };
}

MapOp::Function through_checked_cache(RowStore store, Prepare prepare, MapOp::Function finish) {
  return [cache = std::make_unique<CheckedCache>(std::move(store), std::move(prepare)),
          finish = std::move(finish)](TensorRow& row, Random& random) {
    cache->prepare(row);
    finish(row, random);
  };
}

}  // namespace penstock::ops
