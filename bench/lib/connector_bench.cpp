// Connector beside other ways of working in parallel and delivering in order.
#include <atomic>
#include <deque>
#include <penstock/map_ordered.hpp>
#include <set>

#include "lib/contests.hpp"
#include "lib/throughput.hpp"

#ifdef HAVE_TBB
#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/parallel_pipeline.h>
#include <oneapi/tbb/task_arena.h>
#endif
#ifdef HAVE_TASKFLOW
#include <taskflow/taskflow.hpp>
// It needs the line above.
#include <taskflow/algorithm/pipeline.hpp>
#endif

namespace penstock::bench {
namespace {

struct Job {
  void work_on(std::uint64_t item) const {
    if (seconds == 0) return;
    const bool slow = uneven && (item * 0x9E3779B97F4A7C15U >> 32U) % 20 == 0;
    const double time = slow ? 50 * seconds : seconds;
    sleeps ? std::this_thread::sleep_for(std::chrono::duration<double>(time)) : compute(time);
  }

  Measure measure(std::function<double(std::size_t)> run) const {
    return rate(std::move(run), 320, seconds >= 1e-5 ? 0.1 : 0.03);
  }

  Shape shape;
  std::size_t slots;  ///< for each producer
  double seconds = 0;
  bool uneven = false;
  bool sleeps = false;
};

// `produce(me, items)` and `pop(me)` for each thread. Checks the deal.
template <class Produce, class Pop>
double run_stage(const Job& job, std::size_t items, Produce produce, Pop pop) {
  return race(job.shape.producers + job.shape.consumers, [&](std::size_t id) {
    if (id >= job.shape.consumers) return produce(id - job.shape.consumers);
    std::size_t wrong = 0;
    for (std::size_t item = id; item < items; item += job.shape.consumers)
      wrong += pop(id) == item ? 0U : 1U;
    check(wrong == 0, "the order");
  });
}

Measure ours(Job job, Deal deal) {
  return job.measure([=](std::size_t items) {
    Connector<std::uint64_t> connector(job.shape.producers, job.shape.consumers, job.slots, deal);
    const auto produce = [&](std::size_t me) {
      for (std::uint64_t item = me;; item += job.shape.producers) {
        if (deal == Deal::on_demand) item = *connector.claim(me);
        if (item >= items) return connector.close(me);
        job.work_on(item);
        (void)connector.push(me, item);
      }
    };
    return run_stage(job, items, produce, [&](std::size_t me) { return *connector.pop(me); });
  });
}

// With a thread that pushes the items one by one, and another that pops the results.
Measure mapped(Job job) {
  return job.measure([=](std::size_t items) {
    Queue<std::uint64_t> in(job.shape.producers * job.slots);
    Connector<std::uint64_t> out(job.shape.producers, 1, job.slots, Deal::on_demand);
    TaskGroup group;
    map_ordered(group, in, out, [&job](std::uint64_t item) { return job.work_on(item), item; });
    const auto produce = [&](std::size_t /*me*/) {
      for (std::uint64_t item = 0; item < items; ++item) (void)in.push(item);
    };
    return run_stage({{1, 1}, 0}, items, produce, [&](std::size_t me) { return *out.pop(me); });
  });
}

Measure work_alone(Job job) {
  return job.measure([=](std::size_t items) {
    return race(cores(), [&](std::size_t me) {
      for (std::uint64_t item = me; item < items; item += cores()) job.work_on(item);
    });
  });
}

// A locked queue for each producer, and consumers who take turns under one more lock.
Measure turn_lock(Job job) {
  return job.measure([=](std::size_t items) {
    std::deque<MutexRing<std::uint64_t>> queues;
    while (queues.size() < job.shape.producers) queues.emplace_back(job.slots);
    std::mutex mutex;
    std::condition_variable turn_changed;
    std::size_t popped = 0;
    const auto produce = [&](std::size_t me) {
      for (std::uint64_t item = me; item < items; item += queues.size()) {
        job.work_on(item);
        queues[me].push(+item);
      }
    };
    return run_stage(job, items, produce, [&](std::size_t me) {
      std::unique_lock lock(mutex);
      turn_changed.wait(lock, [&] { return popped % job.shape.consumers == me; });
      const std::uint64_t item = queues[popped++ % queues.size()].pop();
      lock.unlock();
      turn_changed.notify_all();
      return item;
    });
  });
}

#ifdef HAVE_TBB
Measure tbb_pipeline(Job job, std::size_t threads) {
  return job.measure([=](std::size_t items) {
    const tbb::global_control allow(tbb::global_control::max_allowed_parallelism, threads);
    tbb::task_arena arena(static_cast<int>(threads));
    arena.initialize();
    std::uint64_t made = 0;
    alignas(128) std::uint64_t right = 0;
    const auto number = [&](tbb::flow_control& flow) {
      if (made == items) flow.stop();
      return made++;
    };
    const auto stages =
        tbb::make_filter<void, std::uint64_t>(tbb::filter_mode::serial_in_order, number) &
        tbb::make_filter<std::uint64_t, std::uint64_t>(
            tbb::filter_mode::parallel,
            [&](std::uint64_t item) { return job.work_on(item), item; }) &
        tbb::make_filter<std::uint64_t, void>(
            tbb::filter_mode::serial_in_order,
            [&](std::uint64_t item) { right += item == right ? 1 : 0; });
    const double start = seconds_now();
    arena.execute([&] { tbb::parallel_pipeline(job.shape.producers * job.slots, stages); });
    check(right == items, "the order");
    return seconds_now() - start;
  });
}
#endif

#ifdef HAVE_TASKFLOW
Measure taskflow_pipeline(Job job, std::size_t threads) {
  return job.measure([=](std::size_t items) {
    tf::Executor executor(threads);
    std::uint64_t right = 0;
    tf::Pipeline pipeline(
        job.shape.producers * job.slots,
        tf::Pipe{tf::PipeType::SERIAL,
                 [&](tf::Pipeflow& flow) {
                   if (flow.token() == items) flow.stop();
                 }},
        tf::Pipe{tf::PipeType::PARALLEL, [&](tf::Pipeflow& flow) { job.work_on(flow.token()); }},
        tf::Pipe{tf::PipeType::SERIAL,
                 [&](tf::Pipeflow& flow) { right += flow.token() == right ? 1U : 0U; }});
    tf::Taskflow flow;
    flow.composed_of(pipeline);
    const double start = seconds_now();
    executor.run(flow).wait();
    check(right == items, "the order");
    return seconds_now() - start;
  });
}
#endif

// Each pipeline enters with every thread count up to the number of producers that may suit it.
void add_beside_pipelines(const std::string& name, Job job, Measure penstock, double target) {
  Contest contest{name, thousands_a_second, target, std::move(penstock), {}};
  std::set<std::size_t> counts{job.shape.producers};
  if (!job.sleeps) counts.insert(std::min(cores(), job.shape.producers));
  if (job.seconds < 1e-5) counts.insert({1, 2});
  for ([[maybe_unused]] const std::size_t threads : counts) {
#ifdef HAVE_TBB
    contest.peers.push_back({"tbb*" + std::to_string(threads), tbb_pipeline(job, threads)});
#endif
#ifdef HAVE_TASKFLOW
    contest.peers.push_back(
        {"taskflow*" + std::to_string(threads), taskflow_pipeline(job, threads)});
#endif
  }
  add(contest);
}

std::string name_of(Deal deal) { return deal == Deal::round_robin ? "round_robin" : "on_demand"; }

}  // namespace

void add_connector_contests() {
  for (const Deal deal : {Deal::round_robin, Deal::on_demand}) {
    for (const Shape shape : {Shape{4, 1}, {16, 1}, {4, 4}}) {
      const Job job{shape, 16};
      add({"turn_lock/" + name_of(deal) + '/' + shape.name(),
           millions_a_second,
           shape.consumers == 1 ? 10.0 : 40.0,
           ours(job, deal),
           {{"turn lock", turn_lock(job)}}});
    }
  }
  for (const Deal deal : {Deal::round_robin, Deal::on_demand}) {
    const Job empty{{4, 1}, 32};
    const Job brief{{4, 1}, 32, 1e-6};
    add_beside_pipelines("pipeline/" + name_of(deal) + "/4x1/empty", empty, ours(empty, deal), 2);
    add_beside_pipelines("pipeline/" + name_of(deal) + "/4x1/1us", brief, ours(brief, deal), 1.7);
  }
  const Job quick_map{{cores(), 1}, 512, 1e-6};
  const Job slow_map{{cores(), 1}, 128, 20e-6};
  add_beside_pipelines("map_ordered/1us", quick_map, mapped(quick_map), 1.7);
  add({"map_ordered/20us",
       thousands_a_second,
       0.95,
       mapped(slow_map),
       {{"the work alone", work_alone(slow_map)}}});
  for (const bool sleeps : {false, true}) {
    for (const int micros : {10, 100}) {
      for (const bool uneven : {false, true}) {
        const Job job{{sleeps ? 16U : 4U, 1}, 32, micros * 1e-6, uneven, sleeps};
        add_beside_pipelines("slow_items/" + job.shape.name() +
                                 (sleeps ? "/sleeping/" : "/computing/") + std::to_string(micros) +
                                 (uneven ? "us/uneven" : "us/even"),
                             job, ours(job, Deal::on_demand), 0.95);
      }
    }
  }
}

}  // namespace penstock::bench
