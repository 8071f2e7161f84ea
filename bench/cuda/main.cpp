// The contests that need a GPU.
#include <cstdio>
#include <penstock/cuda_backend.hpp>

#include "contest/bytes.hpp"
#include "cuda/transfers.hpp"

namespace penstock::bench {
namespace {

Measure way(double (*send)(Batches, std::size_t), Batches batches) {
  return byte_rate(batches.bytes, [=](std::size_t count) { return send(batches, count); });
}

std::string name_of(Batches batches) {
  return size_name(batches.bytes) + '/' + std::to_string(batches.columns);
}

void add_contests() {
  std::vector<Batches> shapes;
  for (const std::size_t bytes : {4 * kb, 64 * kb, 256 * kb, 1 * mb, 4 * mb, 32 * mb, 256 * mb}) {
    for (const std::size_t columns : {1U, 8U}) shapes.push_back({bytes, columns});
  }
  for (const Batches one : shapes) {
    const bool is_small = one.bytes < 64 * kb;  // the calls then take longer than the copy
    add({"bus/" + name_of(one),
         gigabytes_a_second,
         is_small ? 1.0 : 0.95,
         way(by_commit, one),
         {{"pinned", way(by_pinned_copies, one), !is_small},
          {"hand-over", way(by_hand_over, one), is_small},
          {"hand-over on two threads", way(by_hand_over_between_threads, one), false},
          {"penstock on one thread", way(by_commit_alone, one), false}}});
  }
  for (const Batches one : shapes) {
    Contest contest{"push/" + name_of(one),
                    gigabytes_a_second,
                    one.bytes == 64 * kb && one.columns == 8 ? 2.0 : 0.0,
                    way(by_push, one),
                    {{"pageable", way(by_pageable_copies, one)},
                     {"depth two", way(by_depth_two_queue, one)},
                     {"commit", way(by_commit, one), false}}};
    if (has_torch()) contest.peers.push_back({"torch", way(by_torch, one)});
    add(contest);
  }
  for (const std::size_t bytes : {1 * mb, 32 * mb}) {
    const Batches one{bytes, 1, static_cast<double>(bytes) / 10e9};  // any bus is quicker
    // Long turns, since nothing hides the first copy.
    const auto long_way = [=](auto send) {
      return rate([=](std::size_t count) { return send(one, count); }, 8, 0.3);
    };
    add({"hidden/" + name_of(one),
         thousands_a_second,
         0.98,
         long_way(by_commit),
         {{"kernels alone", long_way(by_kernels_alone)}}});
  }
}

}  // namespace
}  // namespace penstock::bench

int main(int argc, char** argv) {
  try {
    const penstock::CudaBackend probe;
    penstock::bench::add_contests();
    return penstock::bench::run_contests(argc, argv);
  } catch (const std::exception& error) {
    (void)std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
