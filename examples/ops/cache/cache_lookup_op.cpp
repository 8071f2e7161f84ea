#include "ops/cache/cache_lookup_op.hpp"

#include <algorithm>

namespace penstock::ops {

CacheLookupOp::CacheLookupOp(Shared<Source> source, RowStore store, Prepare prepare)
    : source_(std::move(source)),
      store_(std::move(store)),
      prepare_(std::move(prepare)),
      misses_(size()),
      written_(size()) {
  writer_.watch(hurry_, to_write_);  // in this order, since failing the queue releases flush()
  writer_.spawn("cache writer", [this] { write(); });
}

CacheLookupOp::~CacheLookupOp() {
  to_write_.close();
  hurry_.set();
  try {
    writer_.join();
  } catch (...) {  // NOLINT(bugprone-empty-catch): the rows were right, and only miss again
  }
}

void CacheLookupOp::load(std::uint64_t id, TensorRow& row) const {
  row.id = id;
  std::unique_lock lock(mutex_);
  const bool was_written = written_.at(id);
  const auto [place, is_first] = pending_.try_emplace(id, std::make_shared<Pending>());
  const Ticket ticket = place->second;
  lock.unlock();
  if (!is_first) {
    (void)ticket->encoded.wait();
    return store_.decode(ticket->entry.bytes(), ticket, row);
  }

  try {
    if (was_written) store_.get({&row, 1});  // perhaps just after load_ready() looked
    const bool is_miss = row.empty();
    if (is_miss) load_missing(id, row);
    ticket->id = id;
    ticket->entry = store_.encode(row);
    ticket->encoded.set();
    if (!is_miss) return settle(id);
    if (full_ || !store_.store().is_slow()) return put({&ticket, 1});
    if (to_write_.push(ticket) != Status::ok) throw Cancelled();
  } catch (...) {
    ticket->encoded.fail(std::current_exception());
    settle(id);
    throw;
  }
}

void CacheLookupOp::load_missing(std::uint64_t id, TensorRow& row) const {
  source_->load(id, row);
  if (prepare_) prepare_(row);
  ++misses_[id];
}

void CacheLookupOp::settle(std::uint64_t id) const {
  const std::lock_guard lock(mutex_);
  written_[id] = true;
  pending_.erase(id);
}

void CacheLookupOp::put(std::span<const Ticket> tickets) const {
  std::vector<Store::Entry> entries;
  for (const Ticket& ticket : tickets) {
    if (ticket) entries.push_back({ticket->id, ticket->entry.bytes()});
  }
  if (!full_ && !entries.empty() && !store_.store().put(entries)) full_ = true;
  for (const Store::Entry& entry : entries) settle(entry.number);
}

void CacheLookupOp::flush() const {
  if (const std::lock_guard lock(mutex_); pending_.empty()) return;
  const auto written = std::make_shared<WaitPost>();
  (void)to_write_.push(Ticket(nullptr, [written](Pending*) { written->set(); }));
  hurry_.set();
  (void)written->wait();
  (void)hurry_.wait(std::chrono::seconds(0));  // it throws the writer's error
}

// All that has gathered goes in one commit, or one round trip.
void CacheLookupOp::write() {
  std::vector<Ticket> tickets;
  try {
    while (to_write_.pop_many(std::back_inserter(tickets), Store::most_entries).count != 0) {
      if (tickets.back()) {
        const std::size_t fitting = std::clamp<std::size_t>(
            Store::most_bytes / tickets.back()->entry.bytes().size(), 1, Store::most_entries);
        if (fitting != to_write_.capacity()) to_write_.set_capacity(fitting);
      }
      put(tickets);
      const std::size_t few = to_write_.capacity() / 2;
      const bool is_trickle = tickets.size() < few && to_write_.size() < few;
      tickets.clear();
      if (is_trickle && !to_write_.is_closed()) (void)hurry_.wait(Store::time_to_gather);
      hurry_.clear();
    }
  } catch (...) {
    writer_.fail(std::current_exception());  // before the tickets go, so that flush() sees it
  }
}

std::size_t CacheLookupOp::take_misses(std::span<const std::uint64_t> ids) const noexcept {
  return static_cast<std::size_t>(std::ranges::count_if(ids, [this](std::uint64_t id) {
    if (misses_[id] == 0) return false;
    --misses_[id];
    return true;
  }));
}

}  // namespace penstock::ops
