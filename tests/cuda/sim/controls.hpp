// What a test can do to the simulated CUDA runtime, and learn from it.
#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>
#include <functional>
#include <map>
#include <set>
#include <span>
#include <string>
#include <vector>

namespace penstock::sim {

/// A fresh machine. With a `driver` version of 0, it has none.
void boot(int devices = 2, int driver = 13000, cudaError_t start_error = cudaSuccess);

/// Work put on the stream from now on waits until `may_run` is true.
void hold(cudaStream_t stream, std::function<bool()> may_run);

/// Queues a kernel that reads `from` and writes `to`, both in device memory.
cudaError_t launch(cudaStream_t stream, std::span<std::byte> to, std::span<const std::byte> from,
                   std::function<void()> kernel);

/// Whether copies to the device are held back.
void hold_copies(bool held);

/// The n-th call from now fails, once. failed_call() is then its name.
void fail_call(std::size_t n);
std::string failed_call();

/// Every call fails from now on, and queued work never runs.
void poison(cudaError_t error);

/// How often each function was called.
std::map<std::string, std::size_t> calls();

/// Allocations, streams and events that exist.
std::size_t live_objects();

struct Allocated {
  std::size_t pinned = 0;
  std::size_t device = 0;
};

/// The bytes that are allocated now.
Allocated allocated();

/// The devices on which a context has been made.
std::set<int> contexts();

/// What the caller did that a real GPU might have punished.
std::vector<std::string> faults();

}  // namespace penstock::sim
