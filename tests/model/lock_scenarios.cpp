// Waits for a lock that end without it.
#include <penstock/detail/lock.hpp>
#include <penstock/wait_post.hpp>

#include "scenario.hpp"

namespace penstock::model::lock_scenarios {
namespace {

struct Limit {
  template <class Call>
  Status apply(Call call) const {
    return call(detail::LockWait{Wait(), [this] { return should_abort.load(detail::relaxed); }});
  }

  detail::Atomic<bool> should_abort{false};
};

// The one wake-up may go to the waiter that no longer wants the lock.
void one_waiter_leaves() {
  detail::YieldStats yields;
  detail::Lock lock(yields, detail::Fence::asymmetric);
  Limit limit;
  lock.lock();
  together(
      [&] {
        limit.should_abort.store(true, detail::relaxed);
        lock.unlock();
      },
      [&] {
        if (limit.apply([&](auto its) { return lock.lock(its); }) == Status::ok) lock.unlock();
      },
      [&] { const std::lock_guard guard(lock); });
}

// The holder does not leave until the guest has.
void a_guest_is_interrupted() {
  detail::YieldStats yields;
  detail::OwnerLock lock(yields);
  Limit limit;
  if (choose(2) == 1) {
    lock.lock();
  } else {
    expect_ok(limit.apply([&](auto its) { return lock.lock_as_guest(its); }));
  }
  together(
      [&] {
        limit.should_abort.store(true, detail::relaxed);
        lock.interrupt();
      },
      [&] {
        const Status status = limit.apply([&](auto its) { return lock.lock_as_guest(its); });
        expect(status == Status::closed, "it leaves without the lock");
      });
}

const Add added("lock", {
                            {"one waiter leaves", 3, one_waiter_leaves},
                            {"a guest is interrupted", 2, a_guest_is_interrupted},
                        });

}  // namespace
}  // namespace penstock::model::lock_scenarios
