// WaitPost.
#include <optional>
#include <penstock/wait_post.hpp>

#include "scenario.hpp"

namespace penstock::model::wait_post_scenarios {
namespace {

void visibility() {
  WaitPost post;
  int data = 0;
  const bool peeks = choose(2) == 1;
  together(
      [&] {
        if (!peeks) expect_ok(post.wait());
        if (!peeks || post.is_set()) expect(data == 1, "what came before set() is visible");
      },
      [&] { data = 1, post.set(); });
}

void two_waiters() {
  WaitPost post;
  together([&] { expect_ok(post.wait()); }, [&] { expect_ok(post.wait()); }, [&] { post.set(); });
}

void pulse() {
  WaitPost post;
  int data = 0;
  together(
      [&] {
        if (post.wait(1s) == Status::ok) expect(data == 1, "what came before set() is visible");
      },
      [&] { data = 1, post.set(), post.clear(); });
}

void destroyed_on_waking() {
  std::optional<WaitPost> owner(std::in_place);
  WaitPost& post = *owner;
  const Stopper stopper;
  const bool stops = choose(2) == 1;
  together(
      [&] {
        expect(stopper.survives([&] { return post.wait(); }) != stops, "it says why it woke");
        owner.reset();
      },
      [&] { stops ? stopper.stop(post) : post.set(); });
}

void token_races_set() {
  WaitPost post;
  StopSource source;
  together([&] { expect(post.wait(source.token()) != Status::timeout, "it has no deadline"); },
           [&] { source.request_stop(); }, [&] { post.set(); });
}

void cancel_races_fail() {
  WaitPost post;
  const auto outcome = [&] { return or_thrown<std::bad_exception>([&] { return post.wait(); }); };
  Status first{};
  Status second{};
  together([&] { post.cancel(), first = outcome(); },
           [&] { post.fail(std::make_exception_ptr(std::bad_exception())), second = outcome(); });
  expect(first != Status::ok && first == second, "the first wins for everyone");
}

const Add added("wait_post", {
                                 {"visibility", 2, visibility},
                                 {"two waiters", 3, two_waiters},
                                 {"set, then clear", 2, pulse},
                                 {"destroyed on waking", 2, destroyed_on_waking},
                                 {"a stop token races set", 3, token_races_set},
                                 {"cancel races fail", 2, cancel_races_fail},
                             });

}  // namespace
}  // namespace penstock::model::wait_post_scenarios
