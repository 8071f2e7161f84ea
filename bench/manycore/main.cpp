// Penstock beside a spinning ticket ring, on the simulated machine.
#include <CLI/CLI.hpp>
#include <algorithm>
#include <cmath>
#include <map>
#include <print>
#include <string>
#include <vector>

#include "manycore/contest.hpp"

namespace manycore {
namespace {

struct Options {
  std::vector<std::string> names{"queue", "bulk", "round_robin", "on_demand"};
  std::vector<std::pair<std::size_t, std::size_t>> shapes{{1, 1},  {4, 1},  {1, 4}, {4, 4},
                                                          {15, 1}, {1, 15}, {8, 8}, {32, 32}};
  std::vector<double> works{0, 200, 1'000, 5'000};
  std::size_t capacity = 1'000;
  Costs costs;
};

const std::map<std::string, Contestant> contestants{{"queue", Contestant::queue},
                                                    {"bulk", Contestant::bulk},
                                                    {"round_robin", Contestant::round_robin},
                                                    {"on_demand", Contestant::on_demand},
                                                    {"map_ordered", Contestant::map_ordered}};

void print_rows(const Options& options, Contestant contestant, double work) {
  std::vector<double> ratios;
  for (const auto& [producers, consumers] : options.shapes) {
    const Job job{options.costs, producers, consumers, options.capacity, work};
    const Figures yardstick = measure(Contestant::tickets, job);
    const Figures ours = measure(contestant, job);
    ratios.push_back(ours.rate / yardstick.rate);
    std::println("{:2}x{:<2} {:6} {:8.2f} {:8.2f} {:8.2f} {:6.2f}", producers, consumers, work,
                 yardstick.rate, ours.rate, ours.fairness, ratios.back());
  }
  double logs = 0;
  for (const double ratio : ratios) logs += std::log(ratio);
  std::println("      geometric mean {:.2f}, worst {:.2f}",
               std::exp(logs / static_cast<double>(ratios.size())), std::ranges::min(ratios));
}

void print_tables(const Options& options) {
  const std::size_t cores =
      most_cores - (std::ranges::contains(options.names, "map_ordered") ? 1 : 0);
  for (const auto& [producers, consumers] : options.shapes) {
    if (std::min(producers, consumers) == 0 || producers > cores - std::min(consumers, cores))
      throw std::invalid_argument("a --shape needs a thread on each side, and at most " +
                                  std::to_string(cores) + " in all");
  }
  std::println("Simulated: million items a second, {} ns a transfer, capacity {}",
               options.costs.transfer, options.capacity);
  for (const std::string& name : options.names) {
    std::println("\n{}\nshape   work  tickets Penstock fairness  ratio", name);
    for (const double work : options.works) print_rows(options, contestants.at(name), work);
  }
}

}  // namespace
}  // namespace manycore

int main(int argc, char** argv) try {
  manycore::Options options;
  CLI::App app("Runs Penstock beside a spinning ticket ring, on a simulated machine of 64 cores.");
  app.option_defaults()->always_capture_default();
  app.add_option("NAMES", options.names, "What to run")
      ->check(CLI::IsMember(manycore::contestants));
  app.add_option("--shape", options.shapes, "Producers and consumers, such as 8x8")->delimiter('x');
  app.add_option("--work", options.works, "Mean nanoseconds between a thread's calls")
      ->check(CLI::NonNegativeNumber);
  app.add_option("--capacity", options.capacity, "Of a queue; a Connector has 32 for each producer")
      ->check(CLI::PositiveNumber);
  app.add_option("--transfer", options.costs.transfer,
                 "Nanoseconds for a cache line to change core")
      ->check(CLI::PositiveNumber);
  CLI11_PARSE(app, argc, argv);
  manycore::print_tables(options);
} catch (const std::exception& error) {
  (void)std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
