// What torchrun, mpirun or Slurm tell a process about its job.
#pragma once

#include <cstdint>
#include <optional>

namespace penstock::ops {

/// A process's rank, and the number of ranks.
struct Rank {
  std::uint64_t index = 0;
  std::uint64_t count = 1;
};

/// This process's rank in the whole job, or nullopt if no launcher started it. Throws
/// std::invalid_argument if the environment variables are invalid.
std::optional<Rank> launched_rank();

/// This process's rank on its host. The index defaults to 0 and the count to 1.
Rank local_rank();

/// Whether the launcher is one that may give each rank cores of its own.
bool launcher_binds_cores();

}  // namespace penstock::ops
