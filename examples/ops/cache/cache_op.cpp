#include "ops/cache/cache_op.hpp"

#include <nlohmann/json.hpp>

#include "ops/core/text.hpp"

namespace penstock::ops {

CacheOp::CacheOp(const Open& open, RowStore store, const Prepare& prepare, std::size_t workers,
                 const std::stop_token& stop)
    : store_(std::move(store)) {
  if (read_manifest()) return;
  const Store::Lock lock = store_.store().lock(stop);
  if (read_manifest()) return;
  build(*open(), prepare, workers, stop);

  // MessagePack, since a name need not be UTF-8.
  std::string manifest;
  nlohmann::json::to_msgpack(names_, manifest);
  if (!store_.put_text(RowStore::manifest, manifest)) throw too_small();
  has_built_ = true;
  was_fetched_ = std::vector<std::atomic<bool>>(names_.size());
}

bool CacheOp::read_manifest() {
  const std::optional<std::string> manifest = store_.get_text(RowStore::manifest);
  if (manifest) nlohmann::json::from_msgpack(*manifest).get_to(names_);
  return manifest.has_value();
}

std::runtime_error CacheOp::too_small() const {
  return std::runtime_error("the cache " + store_.store().name() +
                            " is full, and a stream needs room for all its rows");
}

// Reads enough rows to amortise the lock on the stream. Returns none at the stream's end.
std::vector<TensorRow> CacheOp::read_run(Stream& stream) {
  constexpr std::size_t most_bytes = 64 * std::size_t{1024};
  const std::size_t most_rows = store_.best_run();
  std::vector<TensorRow> run;
  for (std::size_t bytes = 0; !has_ended_ && run.size() < most_rows && bytes < most_bytes;) {
    TensorRow row;
    std::string name;
    has_ended_ = true;  // stays set if next() throws
    if (!stream.next(row, name)) break;
    has_ended_ = false;
    row.id = names_.size();
    for (Tensor& column : row) bytes += column.mutable_bytes().size();  // a view becomes a copy
    names_.push_back(std::move(name));
    run.push_back(std::move(row));
  }
  return run;
}

// The workers take turns to read and number rows, and prepare and store them in parallel.
void CacheOp::build(Stream& stream, const Prepare& prepare, std::size_t workers,
                    const std::stop_token& stop) {
  EntryWriter writer(store_.store());
  std::mutex reading;
  const auto next_run = [&] {
    const std::lock_guard lock(reading);
    return read_run(stream);
  };
  const auto store_row = [&](TensorRow& row) {
    if (prepare) prepare(row);
    if (row.empty())
      throw std::invalid_argument(formatted("row {} of the stream has no columns", row.id));
    const auto entry = std::make_shared<const Tensor>(store_.encode(row));
    row.clear();
    writer.put({row.id, entry->bytes()}, entry);
    if (writer.is_full()) throw too_small();
  };
  TaskGroup tasks;
  const std::stop_callback on_stop(stop, [&] { tasks.cancel(); });
  tasks.spawn_many("cache", workers, [&](std::size_t /*worker*/, const std::stop_token& stopped) {
    while (!stopped.stop_requested()) {
      std::vector<TensorRow> run = next_run();
      if (run.empty()) return;
      for (TensorRow& row : run) store_row(row);
    }
  });
  tasks.join();
  writer.flush();
  if (writer.is_full()) throw too_small();
}

void CacheOp::load_ready(std::span<TensorRow> rows, const std::stop_token& /*stop*/) const {
  store_.get(rows);
  for (TensorRow& row : rows) {
    row.is_cache_miss = has_built_ && !row.empty() && !was_fetched_[row.id].load() &&
                        !was_fetched_[row.id].exchange(true);
  }
}

void CacheOp::load(std::uint64_t id, TensorRow& row) const {
  const std::string name = name_of(id);
  row.id = id;
  load_ready({&row, 1}, {});
  if (!row.empty()) return;
  store_.store().erase(RowStore::manifest);
  throw std::runtime_error("the cache " + store_.store().name() + " has lost or damaged " + name +
                           "; the next run builds it again");
}

}  // namespace penstock::ops
