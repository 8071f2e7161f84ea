// The ways of getting batches to a GPU. Each gives the seconds until so many have arrived.
#pragma once

#include <cstddef>

namespace penstock::bench {

struct Batches {
  std::size_t column_bytes() const { return bytes / columns; }

  std::size_t bytes;
  std::size_t columns;
  double kernel_seconds = 0;  ///< of the kernel that consumes each, where the way has one
};

/// Penstock: reserve and commit with the filling left out, and push from pageable memory.
double by_commit(Batches batches, std::size_t count);
double by_push(Batches batches, std::size_t count);

/// As by_commit, but one thread also pops.
double by_commit_alone(Batches batches, std::size_t count);

/// The limit: one pinned copy for each batch, back to back.
double by_pinned_copies(Batches batches, std::size_t count);

/// One thread that makes only the calls of a safe hand-over: a copy and its event, the consumer
/// stream's wait and its event, and queries before reuse. It spins.
double by_hand_over(Batches batches, std::size_t count);

/// The hand-over with its producer and consumer on two threads, which spin for each other.
double by_hand_over_between_threads(Batches batches, std::size_t count);

double by_pageable_copies(Batches batches, std::size_t count);

/// A queue of two that copies each column, makes an event for each batch, and waits on the host.
double by_depth_two_queue(Batches batches, std::size_t count);

/// No copies at all.
double by_kernels_alone(Batches batches, std::size_t count);

/// Whether PENSTOCK_TORCH_PEER gives the path of torch_peer.py.
bool has_torch();
double by_torch(Batches batches, std::size_t count);

}  // namespace penstock::bench
