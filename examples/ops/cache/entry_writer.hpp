// EntryWriter: puts entries into a store. Many threads may use one at once.
//
// For a slow store a thread of its own gathers them, so that many go in one commit or round trip.
// It finishes before the writer is destroyed. If it fails, later calls throw its error.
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
  /// The store must outlive it.
  explicit EntryWriter(Store& store);
  ~EntryWriter();

  /// It lets go of `owner`, which keeps the bytes valid, once it is done with them.
  void put(Store::Entry entry, Store::Owner owner);

  /// Waits for the entries so far.
  void flush();

  /// Once the store has refused an entry, it is given no more.
  bool is_full() const noexcept { return is_full_; }

 private:
  struct Write {
    Tally::Ticket ticket;  // first, so that it ends last
    Store::Entry entry;
    Store::Owner owner;
  };

  void store(std::span<const Store::Entry> entries);
  void gather();

  Store& store_;
  std::atomic<bool> is_full_ = false;
  Tally unwritten_;
  Queue<Write> to_write_{4, Store::most_entries};
  WaitPost hurry_;  // the thread is to gather no longer
  TaskGroup thread_;
};

}  // namespace penstock::ops
