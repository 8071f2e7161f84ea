// Runs random traffic for some minutes: long streams, and short shutdown races.
#include <chrono>
#include <cinttypes>
#include <cstdio>
#include <cstdlib>
#include <random>
#include <string>

#include "support/traffic.hpp"

namespace {

using Clock = std::chrono::steady_clock;

std::uint64_t run_or_abort(const penstock::test::Traffic& traffic) {
  try {
    return penstock::test::run(traffic);
  } catch (const std::exception& error) {
    std::printf("FAILED with seed %" PRIu64 ", %" PRIu64 " items: %s\n", traffic.seed,
                traffic.items, error.what());
    (void)std::fflush(stdout);
    std::abort();  // for a core dump
  }
}

void soak(std::chrono::duration<double, std::ratio<60>> length, std::uint64_t first_seed) {
  std::printf("first seed %" PRIu64 "\n", first_seed);
  std::uint64_t items = 0;
  std::uint64_t races = 0;
  std::uint64_t streams = 0;
  Clock::duration racing{};
  Clock::duration streaming{};
  for (std::uint64_t seed = first_seed; racing + streaming < length; ++seed) {
    const bool is_race = 5 * racing < streaming;
    const std::uint64_t dice = std::mt19937_64(~seed)();
    const Clock::time_point start = Clock::now();
    items += run_or_abort({.seed = seed,
                           .most_threads = !is_race || dice % 16 == 0 ? 64U : 4U,
                           .items = is_race ? 1 + dice % 101 : 1'000,
                           .for_each_slot = !is_race,
                           .stops = is_race || dice % 4 == 0,
                           .throws = dice % 13 == 0,
                           .pauses = !is_race && dice % 7 == 0});
    (is_race ? racing : streaming) += Clock::now() - start;
    ++(is_race ? races : streams);
  }
  std::printf("%" PRIu64 " items, %" PRIu64 " streams and %" PRIu64 " shutdown races: all right\n",
              items, streams, races);
}

}  // namespace

int main(int argc, char** argv) {
  try {
    const double minutes = argc == 2 || argc == 3 ? std::stod(argv[1]) : 0;
    if (minutes > 0) {
      soak(std::chrono::duration<double, std::ratio<60>>(minutes),
           argc == 3 ? std::stoull(argv[2]) : std::random_device()());
      return 0;
    }
  } catch (const std::exception& error) {
    (void)std::fprintf(stderr, "not a number (%s)\n", error.what());
  }
  (void)std::fputs("usage: soak MINUTES [FIRST_SEED]\n", stderr);
  return 2;
}
