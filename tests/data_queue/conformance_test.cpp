// DataQueue's contract. It is compiled once for each rig: the host, simulated CUDA and a real GPU.
#include <algorithm>
#include <memory>
#include <optional>
#include <penstock/data_queue.hpp>
#include <penstock/queue.hpp>
#include <set>

#include "data_queue/pattern.hpp"
#include "support/check.hpp"
#include "support/items.hpp"
#include "support/threads.hpp"
#include PENSTOCK_TEST_RIG

namespace penstock::test {
namespace {

using Batches = DataQueue<int, Rig::Backend>;

struct Fixture : Rig {
  template <class Batch>
  bool arrived(const Batch& batch, std::size_t column, int id) {
    const auto copy = pinned(batch.device(column).size());
    read(main, batch.device(column), copy);
    finish(main);
    return holds(copy, id);
  }

  Backend::Stream main = stream();
};

bool is_aligned(const void* address) {
  return reinterpret_cast<std::uintptr_t>(address) % 256 == 0;
}

TEST_CASE_METHOD(Fixture, "a batch has any number of aligned columns, of any sizes") {
  Batches queue(2);
  const std::vector<std::vector<std::size_t>> shapes{{1},          {},    {0}, {300, 0, 7, 256},
                                                     {1 << 20, 3}, {5, 0}};
  for (int id = 0; const auto& sizes : shapes) {
    auto slot = queue.reserve(sizes);
    REQUIRE(slot->columns() == sizes.size());
    for (std::size_t i = 0; i < sizes.size(); ++i) {
      CHECK(is_aligned(slot->host(i).data()));
      fill(slot->host(i), id + static_cast<int>(i));
    }
    CHECK_THROWS_AS(slot->host(sizes.size()), std::out_of_range);
    REQUIRE(slot->commit(id) == Status::ok);

    auto batch = queue.pop(main);
    CHECK(batch->info() == id);
    REQUIRE(batch->columns() == sizes.size());
    for (std::size_t i = 0; i < sizes.size(); ++i) {
      CHECK(is_aligned(batch->device(i).data()));
      CHECK(batch->device(i).size() == sizes[i]);
      CHECK(arrived(*batch, i, id + static_cast<int>(i)));
    }
    CHECK_THROWS_AS(batch->device(sizes.size()), std::out_of_range);
    ++id;
  }
}

TEST_CASE_METHOD(Fixture, "a DataQueue refuses misuse, and goes on") {
  CHECK_THROWS_AS(Batches(0), std::invalid_argument);
  Batches queue(1);
  CHECK_THROWS_AS(queue.reserve({SIZE_MAX}), std::length_error);
  CHECK_THROWS_AS(queue.reserve({SIZE_MAX / 2, SIZE_MAX / 2, 2}), std::length_error);
  auto slot = queue.reserve({40});
  CHECK(slot->host<float>(0).size() == 10);
  CHECK_THROWS_AS(slot->shrink(0, 41), std::invalid_argument);
  fill(slot->host(0), 1);
  slot->shrink(0, 12);
  REQUIRE(slot->commit(1) == Status::ok);
  CHECK_THROWS_AS(slot->commit(1), std::logic_error);
  const auto batch = queue.pop(main);
  CHECK(batch->device<float>(0).size() == 3);
  CHECK(arrived(*batch, 0, 1));
}

TEST_CASE_METHOD(Fixture, "batches leave in the order of their reserve") {
  Batches queue(3);
  auto first = queue.reserve({8});
  auto dropped = queue.reserve({8});
  REQUIRE(queue.push(3, {pattern(3, 8)}) == Status::ok);
  CHECK(queue.full());
  CHECK(queue.reserve({8}, 0s).status() == Status::timeout);
  queue.close();
  CHECK(queue.reserve({8}).status() == Status::closed);
  CHECK(queue.pop(main, 0s).status() == Status::timeout);
  REQUIRE(first->commit(1) == Status::ok);
  CHECK(queue.pop(main)->info() == 1);
  Call next([&] { return queue.pop(main)->info(); });
  CHECK(next.blocks());
  dropped = Status::empty;
  CHECK(next.get() == 3);
  CHECK(queue.pop(main).status() == Status::closed);
  CHECK(queue.stats().items_in == 2);
  CHECK(queue.stats().items_out == 2);
}

TEST_CASE_METHOD(Fixture, "the caller's memory is free when push returns") {
  Batches queue(1);
  const auto mine = pinned(1 << 16);
  fill(mine, 1);
  REQUIRE(queue.push(1, {mine}) == Status::ok);
  fill(mine, 2);
  CHECK(arrived(*queue.pop(main), 0, 1));
}

TEST_CASE_METHOD(
    Fixture, "a held batch is never overwritten, takes no capacity, and may outlive its queue") {
  std::vector<Batches::Batch> held;
  {
    Batches queue(1);
    for (int id = 0; id < 40; ++id) {
      REQUIRE(queue.push(id, {pattern(id, 1000)}) == Status::ok);
      auto batch = queue.pop(main);
      if (id % 2 == 0) held.push_back(*std::move(batch));
    }
  }
  for (auto& batch : held) {
    batch.wait();
    CHECK(arrived(batch, 0, batch.info()));
  }
}

TEST_CASE_METHOD(Fixture, "the pool is bounded by the capacity and the batches held") {
  Batches queue(3);
  std::set<const void*> slots;
  std::optional<Batches::Batch> last;
  for (int id = 0; id < 200; ++id) {
    while (!queue.full()) REQUIRE(queue.push(id, {pattern(id, 512)}) == Status::ok);
    last = *queue.pop(main);
    slots.insert(last->device(0).data());
  }
  CHECK(slots.size() <= 3 + 2);
}

TEST_CASE_METHOD(Fixture, "the capacity may change while in use, and every batch is kept") {
  Batches queue(1);
  CHECK_THROWS_AS(queue.set_capacity(0), std::invalid_argument);
  REQUIRE(queue.push(0, {pattern(0, 8)}) == Status::ok);
  Call push([&] { return queue.push(1, {pattern(1, 8)}); });
  CHECK(push.blocks());
  queue.set_capacity(2);
  CHECK(push.get() == Status::ok);
  queue.set_capacity(1);
  for (int id = 0; id < 2; ++id) {
    CHECK(queue.push(2, {}, 0s) == Status::timeout);
    CHECK(arrived(*queue.pop(main), 0, id));
  }
  CHECK(queue.push(2, {}, 0s) == Status::ok);
}

TEST_CASE_METHOD(Fixture, "restart makes a queue as new, in the memory that it had") {
  Census census;
  DataQueue<Item, Backend> queue(2);
  std::set<const void*> slots;
  for (int id = 0; id < 20; ++id) {
    for (int i = 0; i < 2; ++i)
      REQUIRE(queue.push(Item(census, id), {pattern(id, 512)}) == Status::ok);
    const auto batch = queue.pop(main);
    CHECK(arrived(*batch, 0, id));
    slots.insert(batch->device(0).data());
    id % 2 == 0 ? queue.close() : queue.fail(boom());
    queue.restart();
    CHECK((census.alive == 1 && queue.empty() && queue.stats().items_in == 0));
  }
  CHECK(slots.size() <= 2 + 1);
}

TEST_CASE_METHOD(Fixture, "borrowed memory is released once, when it is no longer read") {
  int releases = 0;
  const auto left = pinned(1 << 20);
  const auto right = pinned(100);
  fill(left, 1);
  fill(right, 2);
  auto queue = std::make_unique<Batches>(1);
  const auto lend = [&](const Wait& wait) {
    return queue->push_borrowed(
        0, {left, right},
        [&, move_only = std::make_unique<int>(1)] {
          releases += *move_only;
          fill(left, 9);
        },
        wait);
  };
  REQUIRE(lend({}) == Status::ok);
  CHECK(lend(0s) == Status::timeout);
  SECTION("by wait") {
    auto batch = queue->pop(main);
    batch->wait();
    CHECK(releases == 1);
    CHECK(arrived(*batch, 0, 1));
    CHECK(arrived(*batch, 1, 2));
  }
  SECTION("by the batch's end") {
    const auto copy = pinned(left.size());
    read(main, queue->pop(main)->device(0), copy);
    CHECK(releases == 1);
    finish(main);
    CHECK(holds(copy, 1));
  }
  SECTION("by reset") {
    queue->reset();
    CHECK(releases == 1);
  }
  queue.reset();
  CHECK(releases == 1);
}

TEST_CASE_METHOD(Fixture, "a push_borrowed that throws leaves its release untouched") {
  Census census;
  DataQueue<Item, Backend> queue(1);
  int releases = 0;
  auto release = [&, step = std::make_unique<int>(1)] { releases += *step; };
  census.fuse = 1;
  // NOLINTBEGIN(bugprone-use-after-move)
  CHECK_THROWS_AS(queue.push_borrowed(Item(census, 1), {pinned(8)}, std::move(release)), Boom);
  CHECK(queue.push_borrowed(Item(census, 1), {pinned(8)}, std::move(release)) == Status::ok);
  // NOLINTEND(bugprone-use-after-move)
  queue.cancel();
  CHECK(census.alive == 0);
  queue.reset();
  CHECK(releases == 1);
}

TEST_CASE_METHOD(Fixture, "a release may call the queue") {
  Batches queue(2);
  Status status = Status::empty;
  REQUIRE(queue.push_borrowed(1, {pinned(8)}, [&] { status = queue.push(2, {}); }) == Status::ok);
  CHECK(queue.pop(main)->info() == 1);
  CHECK(status == Status::ok);
}

TEST_CASE_METHOD(Fixture,
                 "a DataQueue needs its info only to be movable, and survives its throwing") {
  Census census;
  {
    DataQueue<Item, Backend> queue(2);
    Item info(census, 1);
    // NOLINTBEGIN(bugprone-use-after-move)
    auto slot = queue.reserve({8});
    census.fuse = 1;
    CHECK_THROWS_AS(slot->commit(std::move(info)), Boom);
    fill(slot->host(0), 1);
    REQUIRE(slot->commit(std::move(info)) == Status::ok);
    CHECK(arrived(*queue.pop(main), 0, 1));
    CHECK(census.alive == 1);

    REQUIRE(queue.push(Item(census, 2), {}) == Status::ok);
    slot = queue.reserve({8});
    queue.cancel();
    CHECK(census.alive == 1);
    Item refused(census, 3);
    CHECK(slot->commit(std::move(refused)) == Status::cancelled);
    CHECK(queue.push(std::move(refused), {}) == Status::cancelled);
    CHECK(refused.value() == 3);
    // NOLINTEND(bugprone-use-after-move)
    queue.reset();
    CHECK(census.alive == 2);
    CHECK(queue.empty());
    CHECK(queue.push(Item(census, 4), {}) == Status::ok);
  }
  CHECK(census.alive == 0);
  CHECK(census.misaligned == 0);
}

TEST_CASE_METHOD(Fixture, "one thread reserves, many fill, many consume, and every byte is right") {
  constexpr int count = 600;
  const auto size_of = [](int id) { return static_cast<std::size_t>(1 + id * 7919 % 5000); };
  Batches queue(GENERATE(as<std::size_t>(), 1, 5));
  Queue<std::pair<int, Batches::Slot>> to_fill(4);
  std::vector<std::span<std::byte>> copies;
  copies.reserve(count);
  const auto all_copies = pinned(std::size_t{count} * 5000);
  for (int id = 0; id < count; ++id)
    copies.push_back(all_copies.subspan(static_cast<std::size_t>(id) * 5000, size_of(id)));
  const std::array streams{stream(), stream()};

  together(6, [&](std::size_t me) {
    if (me < streams.size()) {
      for (int last = -1; auto batch = queue.pop(streams[me]);) {
        expect(std::exchange(last, batch->info()) < batch->info(), "batches are in order");
        read(streams[me], batch->device(1), copies[static_cast<std::size_t>(last)]);
      }
      finish(streams[me]);
    } else if (me == streams.size()) {
      for (int id = 0; id < count; ++id)
        (void)to_fill.emplace(id, queue.reserve({3, size_of(id)}).value());
      queue.close();
      to_fill.close();
    } else {
      for (auto& [id, slot] : to_fill) {
        fill(slot.host(1), id);
        expect(slot.commit(id) == Status::ok, "it commits");
      }
    }
  });
  int right = 0;
  for (int id = 0; id < count; ++id)
    right += holds(copies[static_cast<std::size_t>(id)], id) ? 1 : 0;
  CHECK(right == count);
}

}  // namespace
}  // namespace penstock::test
