// Runs the scenarios under the checker.
#include <CLI/CLI.hpp>
#include <cinttypes>
#include <cstdio>
#include <thread>

#include "scenario.hpp"

namespace penstock::model {
namespace {

struct Options {
  std::string only;
  checker::Search search;
  unsigned depth = 1;
  bool quiet = false;
};

const Scenario* present = nullptr;

void run_present() {
  clock = 0;
  tick = 1;
  has_membarrier = choose(2) == 0;
  is_contended = present->is_contended;
  present->body();
}

// All runs with one oddity, and all with one more preemption instead. A further thread multiplies
// the runs about as much as a further preemption does.
checker::Verdict check_within_bounds(const Options& options, const Scenario& scenario) {
  checker::Search search = options.search;
  search.exhaustive = true;
  search.preemptions = options.depth + 2 - std::min<unsigned>(scenario.threads, options.depth + 2);
  search.oddities = 1;
  if (scenario.name.starts_with("checker/")) search.preemptions = search.oddities = 100;
  const checker::Verdict odd = check(run_present, scenario.threads, search);
  if (!odd.passed || scenario.is_large) return odd;
  ++search.preemptions;
  search.oddities = 0;
  const checker::Verdict plain = check(run_present, scenario.threads, search);
  return {plain.passed, odd.runs + plain.runs};
}

int run(Options options) {
  std::uint64_t bounded_runs = 0;
  std::uint64_t random_runs = 0;
  int count = 0;
  for (const Scenario& scenario : scenarios()) {
    if (scenario.name.find(options.only) == std::string::npos) continue;
    present = &scenario;
    options.search.trace = !scenario.is_faulty && !options.quiet;
    checker::Verdict random{!scenario.is_faulty, 0};
    checker::Verdict all = random;
    if (options.search.seeds != 0) random = check(run_present, scenario.threads, options.search);
    if (random.passed == scenario.is_faulty) {
      std::printf("FAILED %s --depth 0 --seeds 1 --first-seed %" PRIu64 "\n", scenario.name.c_str(),
                  options.search.first_seed + random.runs - 1);
      return 1;
    }
    if (options.depth != 0) all = check_within_bounds(options, scenario);
    if (all.passed == scenario.is_faulty) {
      std::printf("FAILED %s --depth %u --seeds 0\n", scenario.name.c_str(), options.depth);
      return 1;
    }
    if (!options.quiet) {
      std::printf("%-56s %10" PRIu64 " runs in bounds\n", scenario.name.c_str(), all.runs);
      (void)std::fflush(stdout);
    }
    bounded_runs += all.runs;
    random_runs += random.runs;
    ++count;
  }
  std::printf("%d scenarios passed: %" PRIu64 " runs in bounds, %" PRIu64 " random ones\n", count,
              bounded_runs, random_runs);
  return count == 0 ? 1 : 0;
}

}  // namespace
}  // namespace penstock::model

// NOLINTNEXTLINE(bugprone-exception-escape): that fails the check too
int main(int argc, char** argv) {
  namespace model = penstock::model;
  model::Options options;
  options.search.seeds = 50'000;
  int mutant = -1;
  CLI::App app("Runs Penstock's primitives under a model of C++ memory.");
  app.option_defaults()->always_capture_default();
  app.add_option("NAME", options.only, "Only the scenarios whose names hold this");
  app.add_option("--depth", options.depth,
                 "Each step up allows the exhaustive search one more preemption; 0 leaves it out");
  app.add_option("--seeds", options.search.seeds, "Random runs of each scenario");
  app.add_option("--first-seed", options.search.first_seed, "Where their seeds start");
  app.add_option("--mutant", mutant, "For mutate.py");
  app.add_flag("--quiet", options.quiet, "Print only the verdict");
  CLI11_PARSE(app, argc, argv);
  model::mutant = mutant;
  std::thread([] {}).join();  // until a process has had a thread, shared_ptr counts plainly
  return model::run(options);
}
