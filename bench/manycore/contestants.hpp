// What runs on the simulated machine, behind one interface. Each item is 1, and pop gives their
// sum.
#pragma once

#include "manycore/machine.hpp"  // first

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <penstock/penstock.hpp>
#include <vector>

namespace manycore {

using Item = std::uint64_t;

struct Sizes {
  std::size_t producers;
  std::size_t consumers;
  std::size_t capacity;
};

// The yardstick: one fetch-and-add a call, and a cache line for each slot. It only spins, and
// cannot try, time out or close.
class Tickets {
 public:
  explicit Tickets(Sizes sizes) : slots_(sizes.capacity) {}

  void push(std::size_t /*id*/) {
    const Item ticket = tail_.fetch_add(1);
    const Item turn = 2 * (ticket / slots_.size());
    Slot& slot = await(ticket, turn);
    slot.item = 1;
    slot.turn.store(turn + 1, std::memory_order_release);
  }

  Item pop(std::size_t /*id*/) {
    const Item ticket = head_.fetch_add(1);
    const Item turn = 2 * (ticket / slots_.size()) + 1;
    Slot& slot = await(ticket, turn);
    const Item item = slot.item;
    slot.turn.store(turn + 1, std::memory_order_release);
    return item;
  }

 private:
  struct alignas(64) Slot {
    std::atomic<Item> turn;
    Item item = 0;
  };

  Slot& await(Item ticket, Item turn) {
    Slot& slot = slots_[ticket % slots_.size()];
    while (slot.turn.load(std::memory_order_acquire) != turn) asm volatile("pause");
    return slot;
  }

  std::vector<Slot> slots_;
  alignas(128) std::atomic<Item> tail_;
  alignas(128) std::atomic<Item> head_;
};

struct Single {
  explicit Single(Sizes sizes) : queue(sizes.capacity) {}
  void push(std::size_t /*id*/) { (void)queue.push(1); }
  Item pop(std::size_t /*id*/) { return *queue.pop(); }

  penstock::Queue<Item> queue;
};

struct Bulk {
  using Items = std::array<Item, 16>;

  explicit Bulk(Sizes sizes) : queue(sizes.capacity) {}

  void push(std::size_t /*id*/) {
    Items items;
    items.fill(1);
    (void)queue.push_range(items);
  }

  Item pop(std::size_t /*id*/) {
    Items items;
    const std::size_t count = queue.pop_many(items.begin(), items.size()).count;
    return std::accumulate(items.begin(), items.begin() + count, Item{0});
  }

  penstock::Queue<Item> queue;
};

template <penstock::Deal deal>
struct Ordered {
  explicit Ordered(Sizes sizes) : connector(sizes.producers, sizes.consumers, 32, deal) {}
  void claim(std::size_t id) { (void)connector.claim(id); }
  void push(std::size_t id) { (void)connector.push(id, 1); }
  Item pop(std::size_t id) { return *connector.pop(id); }

  penstock::Connector<Item> connector;
};

// map_ordered's workers, on cores in place of threads.
struct Mapped {
  explicit Mapped(Sizes sizes)
      : in(sizes.capacity), out(sizes.producers, sizes.consumers, 32, penstock::Deal::on_demand) {}

  penstock::Queue<Item> in;
  penstock::Connector<Item> out;
  penstock::TaskGroup group;
  penstock::detail::OrderedMap<Item, penstock::Sharing::mpmc, Item> map{group, in, out};
};

}  // namespace manycore
