#include "ops/cache/cache_lookup_op.hpp"

namespace penstock::ops {

CacheLookupOp::CacheLookupOp(Shared<Source> source, RowStore store, Prepare prepare)
    : source_(std::move(source)),
      store_(std::move(store)),
      prepare_(std::move(prepare)),
      written_(size()) {}

void CacheLookupOp::load(std::uint64_t id, TensorRow& row) const {
  row.id = id;
  std::unique_lock lock(mutex_);
  const bool was_written = written_.at(id);
  const auto [place, is_first] = pending_.try_emplace(id, std::make_shared<Pending>());
  const std::shared_ptr<Pending> pending = place->second;
  lock.unlock();
  if (!is_first) {
    (void)pending->encoded.wait();
    return store_.decode(pending->entry.bytes(), pending, row);
  }

  const Store::Owner until_written(nullptr, [this, id, pending](const void*) { settle(id); });
  try {
    if (was_written) store_.get({&row, 1});  // it may have been stored since load_ready() looked
    row.is_cache_miss = row.empty();
    if (row.is_cache_miss) source_->load(id, row);
    if (row.is_cache_miss && prepare_) prepare_(row);
    pending->entry = store_.encode(row);
    pending->encoded.set();
    if (row.is_cache_miss) writer_.put({id, pending->entry.bytes()}, until_written);
  } catch (...) {
    pending->encoded.fail(std::current_exception());
    throw;
  }
}

void CacheLookupOp::settle(std::uint64_t id) const {
  const std::lock_guard lock(mutex_);
  written_[id] = true;
  pending_.erase(id);
}

}  // namespace penstock::ops
