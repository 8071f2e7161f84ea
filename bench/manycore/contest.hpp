// One run of one contestant on the simulated machine.
#pragma once

#include <cstddef>

#include "manycore/machine.hpp"

namespace manycore {

inline constexpr std::size_t most_cores = 64;

enum class Contestant { tickets, queue, bulk, round_robin, on_demand, map_ordered };

struct Job {
  Costs costs;
  std::size_t producers;
  std::size_t consumers;
  std::size_t capacity;
  double work;  ///< mean nanoseconds between calls, for the threads of the larger side or both
};

struct Figures {
  double rate;      ///< million items a second
  double fairness;  ///< what the slowest thread did, as a share of the mean on its side
};

/// For map_ordered the producers are its workers, and one more core feeds them.
Figures measure(Contestant contestant, const Job& job);

}  // namespace manycore
