#include "ops/cache/entry_writer.hpp"

#include <algorithm>
#include <ranges>
#include <vector>

namespace penstock::ops {

EntryWriter::EntryWriter(Store& store) : store_(store) {
  thread_.watch(is_flush_requested_,
                to_write_);  // in this order, since failing the queue releases flush()
  if (store.is_slow()) thread_.spawn("cache writer", [this] { gather(); });
}

EntryWriter::~EntryWriter() {
  to_write_.close();
  is_flush_requested_.set();
  try {
    thread_.join();
  } catch (...) {  // NOLINT(bugprone-empty-catch): the rows were right, and only miss again
  }
}

void EntryWriter::put(Store::Entry entry, Store::Owner owner) {
  if (is_full_ || !store_.is_slow()) return store({&entry, 1});
  if (to_write_.full()) is_flush_requested_.set();
  if (to_write_.push({unwritten_.enter(), entry, std::move(owner)}) != Status::ok)
    throw Cancelled();
}

void EntryWriter::flush() {
  if (!unwritten_.is_zero()) {
    const std::shared_ptr<WaitPost> written = unwritten_.mark();
    is_flush_requested_.set();
    (void)written->wait();
  }
  (void)is_flush_requested_.wait(std::chrono::seconds(0));  // rethrows the thread's error
}

void EntryWriter::store(std::span<const Store::Entry> entries) {
  if (!is_full_ && !store_.put(entries)) is_full_ = true;
}

void EntryWriter::gather() {
  std::vector<Write> writes;
  try {
    while (to_write_.pop_many(std::back_inserter(writes), Store::most_entries).count != 0) {
      const std::size_t fitting = std::clamp<std::size_t>(
          Store::most_bytes / writes.back().entry.bytes.size(), 1, Store::most_entries);
      if (fitting != to_write_.capacity()) to_write_.set_capacity(fitting);
      store(writes | std::views::transform(&Write::entry) | std::ranges::to<std::vector>());
      const std::size_t few = to_write_.capacity() / 2;
      const bool is_trickle = writes.size() < few && to_write_.size() < few;
      writes.clear();
      if (is_trickle && !to_write_.is_closed())
        (void)is_flush_requested_.wait(Store::time_to_gather);
      is_flush_requested_.clear();
    }
  } catch (...) {
    // Before the tickets are released, so that flush() sees the error.
    thread_.fail(std::current_exception());
  }
}

}  // namespace penstock::ops
