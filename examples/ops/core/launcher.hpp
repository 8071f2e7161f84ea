// What torchrun, mpirun or Slurm tell a process about its job.
#pragma once

#include <cstdint>
#include <optional>

namespace penstock::ops {

/// A process's place among others.
struct Rank {
  std::uint64_t index = 0;
  std::uint64_t count = 1;
};

/// Among all the ranks, or nothing if no launcher started this process. Throws
/// std::invalid_argument if the variables make no sense.
std::optional<Rank> launched_rank();

/// Among the ranks on this host. It is 0 of 1 as far as nothing says otherwise.
Rank local_rank();

/// Whether the launcher is one that may give each rank cores of its own.
bool launcher_binds_cores();

}  // namespace penstock::ops
