// select over two queues, beside Go's.
#include <array>
#include <cstdio>
#include <cstdlib>
#include <penstock/select.hpp>
#include <sstream>

#include "contest/threads.hpp"
#include "lib/contests.hpp"

namespace penstock::bench {
namespace {

void check_both_sums(std::uint64_t sum, std::size_t items) {
  check(sum == items / 2 * (items / 2 + 1), "the sum of the items");
}

template <bool is_fair>
double by_select(std::size_t items) {
  std::array<Queue<std::uint64_t>, 2> queues{Queue<std::uint64_t>(1'000),
                                             Queue<std::uint64_t>(1'000)};
  return race(3, [&](std::size_t me) {
    if (me < 2) {
      for (std::uint64_t number = 1; number <= items / 2; ++number) (void)queues[me].push(number);
      return;
    }
    std::uint64_t sum = 0;
    const auto add = [&sum](std::uint64_t item) { sum += item; };
    for (std::size_t i = 0; i < items; ++i) {
      (void)(is_fair ? select_fair(on_pop(queues[0], add), on_pop(queues[1], add))
                     : select(on_pop(queues[0], add), on_pop(queues[1], add)));
    }
    check_both_sums(sum, items);
  });
}

double by_go(std::size_t items) {
  const std::string command = R"("$PENSTOCK_GO_PEER" )" + std::to_string(items);
  FILE* const child = popen(command.c_str(), "r");  // NOLINT(*-command-processor,cert-env33-c)
  std::array<char, 64> line{};
  check(child != nullptr && std::fgets(line.data(), line.size(), child) != nullptr &&
            pclose(child) == 0,
        "Go's answer");
  double seconds = 0;
  std::uint64_t sum = 0;
  std::istringstream(line.data()) >> seconds >> sum;
  check_both_sums(sum, items);
  return seconds;
}

}  // namespace

void add_select_contests() {
  if (std::getenv("PENSTOCK_GO_PEER") == nullptr) return;
  add({"select/listed", millions_a_second, 3, rate(by_select<false>, 2), {{"go", rate(by_go, 2)}}});
  add({"select/fair", millions_a_second, 3, rate(by_select<true>, 2), {{"go", rate(by_go, 2)}}});
}

}  // namespace penstock::bench
