#include "ops/cache/cache_op.hpp"

#include <algorithm>
#include <deque>
#include <nlohmann/json.hpp>
#include <penstock/connector.hpp>

#include "ops/text.hpp"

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

// Enough rows to make a hand-over between threads cheap.
std::vector<TensorRow> CacheOp::read_run(Stream& stream, bool& has_ended) {
  constexpr std::size_t most_bytes = 64 * std::size_t{1024};
  const std::size_t most_rows = store_.best_run();
  std::vector<TensorRow> run;
  for (std::size_t bytes = 0; !has_ended && run.size() < most_rows && bytes < most_bytes;) {
    TensorRow row;
    std::string name;
    has_ended = !stream.next(row, name);
    if (has_ended) break;
    row.id = names_.size();
    for (Tensor& column : row) bytes += column.mutable_bytes().size();  // a view becomes a copy
    names_.push_back(std::move(name));
    run.push_back(std::move(row));
  }
  return run;
}

// A reader numbers runs of rows, workers prepare them, and this thread stores them in order.
void CacheOp::build(Stream& stream, const Prepare& prepare, std::size_t workers,
                    const std::stop_token& stop) {
  constexpr std::size_t runs_ahead = 8;
  Connector<std::vector<Tensor>> prepared(workers, 1, runs_ahead, Deal::on_demand);
  // It has an item for each run under way, and so limits their bytes.
  Queue<bool> under_way(workers + 1, workers * runs_ahead);
  Queue<std::pair<std::uint64_t, std::vector<TensorRow>>, Sharing::spmc> read(2 * workers);
  TaskGroup tasks;
  tasks.watch(read, prepared, under_way);
  const std::stop_callback on_stop(stop, [&] { tasks.cancel(); });

  tasks.spawn("cache reader", [&] {
    std::uint64_t number = 0;
    for (bool has_ended = false; !has_ended;) {
      if (under_way.push(true) != Status::ok) return;
      if (read.emplace(number++, read_run(stream, has_ended)) != Status::ok) return;
    }
    read.close();
  });
  for (std::size_t me = 0; me < workers; ++me) {
    tasks.spawn(formatted("cache {}", me), [&, me] {
      for (auto& [number, run] : read) {
        if (prepared.claim_at(me, number) != Status::ok) return;
        std::vector<Tensor> entries;
        for (TensorRow& row : run) {
          if (prepare) prepare(row);
          if (row.empty())
            throw std::invalid_argument(formatted("row {} of the stream has no columns", row.id));
          entries.push_back(store_.encode(row));
          row.clear();
        }
        if (prepared.push(me, std::move(entries)) != Status::ok) return;
      }
      prepared.close(me);
    });
  }

  // A store that is not slow takes each run while it is still in the processor's cache.
  const Wait patience =
      store_.store().is_slow() ? Store::time_to_gather : std::chrono::milliseconds(0);
  std::uint64_t number = 0;
  std::size_t largest_run = 1;
  while (auto run = prepared.pop(0)) {
    std::deque<Tensor> ready;
    std::vector<Store::Entry> entries;
    std::size_t bytes = 0;
    for (const Wait gathering = patience.started(); run; run = prepared.pop(0, gathering)) {
      std::size_t run_bytes = 0;
      for (Tensor& entry : *run) {
        entries.push_back({number++, ready.emplace_back(std::move(entry)).bytes()});
        run_bytes += entries.back().bytes.size();
      }
      bytes += run_bytes;
      largest_run = std::max(largest_run, run_bytes);
      const std::size_t fitting =
          std::clamp(8 * Store::most_bytes / largest_run, workers + 1, under_way.max_capacity());
      if (fitting != under_way.capacity()) under_way.set_capacity(fitting);
      (void)under_way.try_pop();
      if (entries.size() >= Store::most_entries || bytes >= Store::most_bytes) break;
    }
    if (!store_.store().put(entries)) throw too_small();
  }
  tasks.join();
}

void CacheOp::load(std::uint64_t id, TensorRow& row) const {
  const std::string name = name_of(id);
  row.id = id;
  store_.get({&row, 1});
  if (!row.empty()) return;
  store_.store().erase(RowStore::manifest);
  throw std::runtime_error("the cache " + store_.store().name() + " has lost or damaged " + name +
                           "; the next run builds it again");
}

}  // namespace penstock::ops
