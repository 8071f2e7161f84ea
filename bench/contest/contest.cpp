#include "contest/contest.hpp"

#include <benchmark/benchmark.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <print>
#include <stdexcept>
#include <string_view>
#include <utility>

namespace penstock::bench {
namespace {

constexpr int turns = 7;

void play(const Contest& contest, benchmark::State& state) {
  std::vector<Contestant> all = contest.peers;
  if (std::getenv("PENSTOCK_BENCH_ALONE") != nullptr) all.clear();  // for a profiler
  all.push_back({"penstock", contest.penstock, false});
  std::map<std::string, std::vector<double>> scores;
  std::vector<double> ratios;
  for ([[maybe_unused]] auto turn : state) {
    std::rotate(all.begin(), all.begin() + 1, all.end());  // so that none always goes first
    for (const Contestant& one : all) scores[one.name].push_back(one.measure());
    double ratio = INFINITY;
    for (const Contestant& peer : all) {
      const double times = scores["penstock"].back() / scores[peer.name].back();
      if (peer.counts) ratio = std::min(ratio, contest.unit.more_is_better ? times : 1 / times);
    }
    ratios.push_back(ratio);
  }
  for (const auto& [name, values] : scores)
    state.counters[name] = quantile(values, 0.5) / contest.unit.size;
  state.counters["ratio"] = quantile(ratios, 0.5);
  state.counters["target"] = contest.target;
  state.SetLabel(contest.unit.name);
}

// A line for each contest, and a geometric mean for each group: the names' first part.
class Table : public benchmark::BenchmarkReporter {
 public:
  bool ReportContext(const Context& context) override {
    PrintBasicContext(&GetOutputStream(), context);
    std::println("\n{:44} {:>7} {:12} medians of {} turns", "contest", "ratio", "target", turns);
    return true;
  }

  void ReportRuns(const std::vector<Run>& runs) override {
    for (const Run& run : runs) {
      if (run.run_type == Run::RT_Iteration)
        report(run.run_name.function_name, run.report_label, run.counters);
    }
  }

  void Finalize() override {
    end_group();
    std::println("{} of {} targets met", met_, targets_);
  }

 private:
  void report(const std::string& name, const std::string& unit, benchmark::UserCounters counters) {
    const auto take = [&](const char* key) { return counters.extract(key).mapped().value; };
    const double ratio = take("ratio");
    const double target = take("target");
    if (const std::string group = name.substr(0, name.find('/')); group != group_) {
      end_group();
      group_ = group;
    }
    logs_.push_back(std::log(ratio));
    std::print("{:44} {:6.2f}x ", name, ratio);
    if (target == 0) {
      std::print("{:12}", "");
    } else {
      std::print("{:5.2f} {:6}", target, ratio >= target ? "met" : "MISSED");
      ++targets_;
      met_ += ratio >= target ? 1 : 0;
    }
    std::print(" {}: penstock {:.4g}", unit, take("penstock"));
    for (const auto& [peer, score] : counters) std::print(", {} {:.4g}", peer, score.value);
    std::println();
    (void)std::fflush(stdout);
  }

  void end_group() {
    double sum = 0;
    for (const double log : logs_) sum += log;
    if (logs_.size() > 1)
      std::println("{:44} {:6.2f}x", group_ + ", geometric mean",
                   std::exp(sum / static_cast<double>(logs_.size())));
    std::println();
    logs_.clear();
  }

  std::string group_;
  std::vector<double> logs_;
  int targets_ = 0;
  int met_ = 0;
};

}  // namespace

void add(Contest contest) {
  if (contest.peers.empty()) return;
  const std::string name = contest.name;
  benchmark::RegisterBenchmark(
      name, [contest = std::move(contest)](benchmark::State& state) { play(contest, state); })
      ->Iterations(turns)
      ->UseRealTime();
}

int run_contests(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  if (benchmark::ReportUnrecognizedArguments(argc, argv)) return 2;
  Table table;
  return benchmark::RunSpecifiedBenchmarks(&table) == 0 ? 1 : 0;
}

Measure rate(std::function<double(std::size_t)> run, std::size_t step, double seconds) {
  return [run = std::move(run), step, seconds, steps = 1.0]() mutable {
    for (;;) {
      const std::size_t items = static_cast<std::size_t>(steps) * step;
      const double took = run(items);
      steps = std::ceil(steps * std::min(seconds / took, 8.0));
      if (took > seconds / 2) return static_cast<double>(items) / took;
    }
  };
}

double quantile(std::vector<double> values, double fraction) {
  const auto at = values.begin() +
                  static_cast<std::ptrdiff_t>(fraction * static_cast<double>(values.size() - 1));
  std::nth_element(values.begin(), at, values.end());
  return *at;
}

void check(bool is_right, const char* what) {
  if (!is_right) throw std::runtime_error(std::string("a contestant got this wrong: ") + what);
}

}  // namespace penstock::bench
