// EntryWriter: puts entries into a store. Many threads may use one at once.
//
// For a slow store, a background thread batches the entries, so that many go in one commit or round
// trip. The destructor waits for that thread. If the thread fails, later calls throw its error.
#pragma once

#include <atomic>
#include <penstock/queue.hpp>
#include <penstock/task_group.hpp>
#include <penstock/wait_post.hpp>

#include "ops/cache/stores/store.hpp"
#include "ops/core/tally.hpp"

namespace penstock::ops {

class EntryWriter {
 public:
  /// The store must outlive the writer.
  explicit EntryWriter(Store& store);
  ~EntryWriter();

  /// `owner` keeps the entry's bytes valid, and is released once the writer is done with them.
  void put(Store::Entry entry, Store::Owner owner);

  /// Waits until the entries put so far have been written.
  void flush();

  /// Once the store has refused an entry, it is given no more.
  bool is_full() const noexcept { return is_full_; }

 private:
  struct Write {
    Tally::Ticket ticket;  // declared first, so that it is destroyed last
    Store::Entry entry;
    Store::Owner owner;
  };

  void store(std::span<const Store::Entry> entries);
  void gather();

  Store& store_;
  std::atomic<bool> is_full_ = false;
  Tally unwritten_;
  Queue<Write> to_write_{4, Store::most_entries};
  WaitPost is_flush_requested_;  // tells the thread to stop waiting for more entries
  TaskGroup thread_;
};

}  // namespace penstock::ops
