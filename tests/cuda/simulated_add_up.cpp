// What takes add_up.cu's place on the simulated runtime, so that gpu.cpp runs without a GPU.
#include <numeric>
#include <span>

#include "../../examples/basics/add_up.hpp"
#include "controls.hpp"

cudaError_t add_up(const int* values, unsigned count, unsigned long long* total,
                   cudaStream_t stream) {
  const std::span from(values, count);
  return penstock::sim::launch(stream, std::as_writable_bytes(std::span(total, 1)),
                               std::as_bytes(from),
                               [=] { *total = std::accumulate(from.begin(), from.end(), *total); });
}
