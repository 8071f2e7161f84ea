// Connector, with each Deal.
#include <initializer_list>
#include <memory>
#include <penstock/connector.hpp>

#include "scenario.hpp"

namespace penstock::model::connector_scenarios {
namespace {

constexpr int epoch_end = -1;
constexpr int stream_end = -2;

// An item is its own position.
template <Deal deal>
struct Rig : Connector<int> {
  Rig(std::size_t producers, std::size_t consumers, std::size_t capacity = 1)
      : Connector(producers, consumers, capacity, deal) {}

  Status push_next(std::size_t me, const Wait& wait = {}) {
    const auto position = claim(me, wait);
    return position ? push(me, static_cast<int>(*position), wait) : position.status();
  }

  void work(std::size_t me, std::uint64_t rows, std::uint64_t skipped = ~0U) {
    for (std::uint64_t at = 0; (at = claim(me).value()) < rows;)
      expect_ok(at == skipped ? skip(me) : push(me, static_cast<int>(at)));
  }

  Status push_at(std::size_t me, int position) {
    const Status status = claim_at(me, static_cast<std::uint64_t>(position));
    return status == Status::ok ? push(me, position) : status;
  }

  void gets(std::size_t me, std::initializer_list<int> items, checker::Site site = {}) {
    for (const int item : items) {
      const Result<int> got = pop(me);
      const int other = got.status() == Status::end_of_epoch ? epoch_end
                        : got.status() == Status::closed     ? stream_end
                                                             : -3;
      expect(got.value_or(other) == item, "the consumer gets its own, in order", site);
    }
  }

  int count_the_rest() {
    int count = 0;
    for (const int item : consumer(0)) expect(item == count++, "they come in order");
    return count;
  }
};

template <Deal deal>
struct Scenarios {
  using C = Rig<deal>;

  static void order() {
    C out(1, 1, 1 + choose(2));
    together([&] { out.work(0, 3), out.close(0); }, [&] { out.gets(0, {0, 1, 2, stream_end}); });
  }

  static void skips() {
    C out(1, 1);
    together([&] { out.work(0, 3, 1), out.close(0); }, [&] { out.gets(0, {0, 2, stream_end}); });
  }

  // The consumer must not need the producer's next call to get past the skip.
  static void skip_uncovers_an_item() {
    C out(2, 1);
    expect_ok(out.claim(0).status());
    expect_ok(out.push_next(1));
    together([&] { out.gets(0, {1}); }, [&] { expect_ok(out.skip(0)); });
  }

  // Nor the producer the consumer's.
  static void skips_need_no_consumer() {
    C out(2, 1);
    const auto skip_twice = [&](std::size_t me) {
      for (int i = 0; i < 2; ++i) expect_ok(out.claim(me).status()), expect_ok(out.skip(me));
    };
    together([&] { skip_twice(0); }, [&] { skip_twice(1); });
  }

  static void epochs() {
    C out(1, 1);
    together(
        [&] {
          for (const std::uint64_t rows : {1U, 0U, 1U})
            out.work(0, rows), expect_ok(out.end_epoch(0));
          out.close(0);
        },
        [&] { out.gets(0, {0, epoch_end, epoch_end, 0, epoch_end, stream_end}); });
  }

  static void next_epoch_needs_no_consumer() {
    C out(2, 1);
    together([&] { expect_ok(out.end_epoch(0)), expect_ok(out.push_next(0)); },
             [&] { expect_ok(out.end_epoch(1)); });
  }

  // On demand, a slot goes from its reader, through a skip, to another producer.
  static void reuse_after_a_skip() {
    C out(2, 2);
    expect_ok(out.push_next(0));
    expect_ok(out.push_next(1));
    out.gets(1, {1});
    const auto skip = [&](std::size_t me) {
      expect_ok(out.claim(me).status()), expect_ok(out.skip(me));
    };
    together([&] { out.gets(0, {0}); }, [&] { skip(0); },
             [&] { skip(1), expect_ok(out.push_next(1)); });
  }

  static void two_producers() {
    C out(2, 1);
    const std::uint64_t skipped = 1 + choose(2);
    together([&] { out.work(0, 4, skipped), out.close(0); },
             [&] { out.work(1, 4, skipped), out.close(1); },
             [&] { out.gets(0, {0, skipped == 1 ? 2 : 1, 3, stream_end}); });
  }

  static void two_consumers() {
    C out(1, 2, 1 + choose(2));
    together([&] { out.work(0, 3), expect_ok(out.end_epoch(0)), out.close(0); },
             [&] { out.gets(0, {0, 2, epoch_end, stream_end}); },
             [&] { out.gets(1, {1, epoch_end, stream_end}); });
  }

  static void uneven_epochs() {
    C out(2, 1);
    const auto work = [&](std::size_t me) {
      out.work(me, 1), expect_ok(out.end_epoch(me));
      out.work(me, 2), out.close(me);
    };
    together([&] { work(0); }, [&] { work(1); },
             [&] { out.gets(0, {0, epoch_end, 0, 1, stream_end}); });
  }

  // Two slots fall vacant in the wrong order, and each producer needs one.
  static void room_for_two() {
    C out(2, 2);
    expect_ok(out.push_next(0));
    expect_ok(out.push_next(1));
    together([&] { out.gets(1, {1}), out.gets(0, {0}); }, [&] { expect_ok(out.push_next(0)); },
             [&] { expect_ok(out.push_next(1)); });
  }

  static void close_races_push() {
    C out(1, 1);
    int sent = 0;
    int got = 0;
    together(
        [&] {
          while (out.push_next(0) == Status::ok) ++sent;
        },
        [&] { out.close(), got = out.count_the_rest(); });
    expect(got == sent, "what was accepted is delivered");
  }

  static void close_releases_a_producer() {
    C out(2, 1);
    const bool between_epochs = choose(2) == 1;
    together(
        [&] {
          if (between_epochs) (void)out.end_epoch(0);
          while (out.push_next(0) == Status::ok) {
          }
        },
        [&] { out.close(0); });
  }

  static void stop() {
    C out(2, 1);
    const Stopper stopper;
    const unsigned role = choose(3);
    const auto call = [&] {
      return role == 0 ? out.push_next(0) : role == 1 ? out.end_epoch(0) : out.pop(0).status();
    };
    together(
        [&] {
          while (stopper.survives(call)) {
          }
        },
        [&] { stopper.stop(out); });
  }

  static void stop_destroys_items() {
    Connector<Counted> out(1, 1, 2, deal);
    std::array<int, 2> alive{};
    const auto push = [&](int& count) {
      return out.claim(0) ? out.push(0, Counted(count)) : Status::cancelled;
    };
    expect_ok(push(alive[0]));
    const bool pushes = choose(2) == 1;
    together([&] { (void)(pushes ? push(alive[1]) : out.pop(0).status()); }, [&] { out.cancel(); });
    expect(alive == std::array{0, 0}, "each item is destroyed once");
  }

  static void timeouts_and_tokens() {
    C out(1, 1);
    StopSource source;
    int sent = 0;
    int got = 0;
    together(
        [&] {
          while (out.push_next(0, source.token()) == Status::ok) ++sent;
        },
        [&] { got = out.pop(0, 1s) ? 1 : 0, source.request_stop(); });
    out.close();
    while (out.pop(0)) ++got;
    expect(got == sent, "giving up loses nothing");
  }

  static void observers() {
    C out(1, 1);
    together([&] { expect_ok(out.push_next(0)), out.gets(0, {0}); },
             [&] {
               const Stats stats = out.stats();
               expect(stats.items_out <= stats.items_in, "nothing leaves before it comes");
             });
  }

  static void destroyed_once_closed() {
    auto out = std::make_unique<C>(2, 1);
    together([&] { std::unique_ptr(std::move(out))->gets(0, {stream_end}); },
             [raw = out.get()] { raw->close(0); }, [raw = out.get()] { raw->close(1); });
  }

  static void two_by_two() {
    C out(2, 2);
    together([&] { out.work(0, 3), out.close(0); }, [&] { out.work(1, 3), out.close(1); },
             [&] { out.gets(0, {0, 2, stream_end}); }, [&] { out.gets(1, {1, stream_end}); });
  }

  static std::vector<Scenario> all() {
    return {
        {"order", 2, order},
        {"skip", 2, skips},
        {"a skip uncovers an item", 2, skip_uncovers_an_item},
        {"skips need no consumer", 2, skips_need_no_consumer},
        {"epochs", 2, epochs},
        {"the next epoch needs no consumer", 2, next_epoch_needs_no_consumer},
        {"reuse after a skip", 3, reuse_after_a_skip},
        {"two producers", 3, two_producers},
        {"two consumers", 3, two_consumers},
        {"uneven epochs", 3, uneven_epochs},
        {"room for two", 3, room_for_two},
        {"close races push", 2, close_races_push},
        {"close releases a producer", 2, close_releases_a_producer},
        {"cancel and fail", 2, stop},
        {"cancel destroys items", 2, stop_destroys_items},
        {"timeouts and tokens", 2, timeouts_and_tokens},
        {"observers", 2, observers},
        {"destroyed once closed", 3, destroyed_once_closed},
        {"two by two", 4, two_by_two},
    };
  }
};

using Numbered = Rig<Deal::on_demand>;

void numbered_order() {
  Numbered out(1, 1);
  together(
      [&] {
        expect_ok(out.push_at(0, 0)), expect_ok(out.push_at(0, 1)), expect_ok(out.end_epoch(0));
        expect_ok(out.push_at(0, 0)), out.close(0);
      },
      [&] { out.gets(0, {0, 1, epoch_end, 0, stream_end}); });
}

void numbered_out_of_order() {
  Numbered out(2, 1);
  together([&] { expect_ok(out.push_at(0, 2)), out.close(0); },
           [&] { expect_ok(out.push_at(1, 1)), expect_ok(out.push_at(1, 0)), out.close(1); },
           [&] { out.gets(0, {0, 1, 2, stream_end}); });
}

// A slot goes from its reader, through a skip, to another producer.
void numbered_reuse_after_a_skip() {
  Numbered out(2, 2);
  expect_ok(out.push_at(0, 0));
  expect_ok(out.push_at(1, 1));
  out.gets(1, {1});
  const auto skip = [&](std::size_t me, std::uint64_t position) {
    expect_ok(out.claim_at(me, position)), expect_ok(out.skip(me));
  };
  together([&] { out.gets(0, {0}); }, [&] { skip(0, 2); },
           [&] { skip(1, 3), expect_ok(out.push_at(1, 4)); });
}

// One producer finds the first slot vacant while there are permits left, and the other fills it.
void permits_are_added_early() {
  Numbered out(2, 1, 2);
  expect_ok(out.push_next(0));
  const auto push_twice = [&](std::size_t me) {
    expect_ok(out.push_next(me)), expect_ok(out.push_next(me));
  };
  together([&] { out.gets(0, {0}); }, [&] { push_twice(0); }, [&] { push_twice(1); });
}

void numbered_twice() {
  Numbered out(2, 1);
  Status first{};
  Status second{};
  together([&] { first = or_thrown<std::logic_error>([&] { return out.claim_at(0, 0); }); },
           [&] { second = or_thrown<std::logic_error>([&] { return out.claim_at(1, 0); }); });
  expect((first == Status::ok) != (second == Status::ok), "exactly one gets it");
}

// Position 0 never comes. The others wait for room, or for the next epoch, or close.
void numbered_with_a_gap() {
  Numbered out(2, 1);
  const unsigned ending = choose(3);
  const auto is_refused = [](auto call) {
    expect(or_thrown<std::logic_error>(call) == Status::empty, "the gap is reported");
  };
  expect_ok(out.push_at(0, 1));
  together(
      [&] {
        if (ending == 0) is_refused([&] { return out.claim_at(0, 2); });
        if (ending == 1) is_refused([&] { return (void)out.end_epoch(0), out.claim_at(0, 0); });
        if (ending == 2) out.close(0);
      },
      [&] {
        ending == 2 ? out.close(1)
                    : void(or_thrown<std::logic_error>([&] { return out.end_epoch(1); }));
      },
      [&] { out.gets(0, {1}), is_refused([&] { return out.pop(0).status(); }); });
}

const Add round_robin("connector/round_robin", Scenarios<Deal::round_robin>::all());
const Add on_demand("connector/on_demand", Scenarios<Deal::on_demand>::all());
const Add permits("connector/on_demand", {{"permits are added early", 3, permits_are_added_early}});
const Add numbered("connector/claim_at", {
                                             {"order", 2, numbered_order},
                                             {"out of order", 3, numbered_out_of_order},
                                             {"reuse after a skip", 3, numbered_reuse_after_a_skip},
                                             {"claimed twice", 2, numbered_twice},
                                             {"a gap", 3, numbered_with_a_gap},
                                         });

}  // namespace
}  // namespace penstock::model::connector_scenarios
