#include "cuda/transfers.hpp"

#include <unistd.h>

#include <array>
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <penstock/cuda_backend.hpp>

#include "contest/bytes.hpp"
#include "contest/threads.hpp"
#include "cuda/kernel.hpp"
#include "lib/queues.hpp"

namespace penstock::bench {
namespace {

constexpr std::size_t largest = 256 * mb;
constexpr std::size_t slots = 8;
constexpr std::byte content{1};

void cuda(cudaError_t code) {
  if (code != cudaSuccess) throw CudaError(code, "a contestant's call");
}

// Made once, and kept until the process ends.
struct Memory {
  Memory() {
    cuda(cudaMallocHost(reinterpret_cast<void**>(&pinned), largest));
    cuda(cudaMalloc(reinterpret_cast<void**>(&device), 2 * largest));
    cuda(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    std::memcpy(pinned, pageable.data(), largest);
  }

  std::vector<std::byte> pageable = std::vector(largest, content);
  std::byte* pinned = nullptr;
  std::byte* device = nullptr;
  cudaStream_t stream = nullptr;
};

const Memory& memory() {
  static const Memory shared;
  return shared;
}

// Made once, and kept until the process ends.
struct HandOver {
  HandOver() {
    cuda(cudaStreamCreateWithFlags(&copy_stream, cudaStreamNonBlocking));
    for (auto* const events : {&copied, &used}) {
      for (cudaEvent_t& event : *events)
        cuda(cudaEventCreateWithFlags(&event, cudaEventDisableTiming));
    }
  }

  void send(std::size_t slot, std::byte* to, const std::byte* from, std::size_t bytes) const {
    while (cudaEventQuery(used[slot]) == cudaErrorNotReady) {
    }
    cuda(cudaMemcpyAsync(to, from, bytes, cudaMemcpyHostToDevice, copy_stream));
    cuda(cudaEventRecord(copied[slot], copy_stream));
  }

  void receive(std::size_t slot, cudaStream_t stream) const {
    cuda(cudaStreamWaitEvent(stream, copied[slot], 0));
    cuda(cudaEventRecord(used[slot], stream));
  }

  cudaStream_t copy_stream = nullptr;
  std::array<cudaEvent_t, slots> copied{};
  std::array<cudaEvent_t, slots> used{};
};

// Where a slot lies in the shared memory. The largest batches all lie at its start.
std::size_t offset_of(std::size_t slot, Batches batches) { return slot * batches.bytes % largest; }

void check_arrival(const std::byte* device) {
  std::byte byte{};
  cuda(cudaMemcpy(&byte, device, 1, cudaMemcpyDeviceToHost));
  check(byte == content, "the last byte");
}

// Times `send`, which fills the shared device memory and may leave work on the shared stream.
double timed(Batches batches, const std::function<void(const Memory&)>& send) {
  std::byte* const last = memory().device + batches.bytes - 1;
  cuda(cudaMemset(last, 0, 1));
  cuda(cudaDeviceSynchronize());
  const double start = seconds_now();
  send(memory());
  cuda(cudaStreamSynchronize(memory().stream));
  const double took = seconds_now() - start;
  check_arrival(last);
  return took;
}

using GpuQueue = DataQueue<std::size_t, CudaBackend>;

// Kept from turn to turn, as its peers' memory is, with every slot filled once.
GpuQueue& warm_queue(Batches batches) {
  static std::unique_ptr<GpuQueue> queue;
  static std::size_t bytes = 0;
  if (std::exchange(bytes, batches.bytes) == batches.bytes) return *queue;
  queue = std::make_unique<GpuQueue>(slots);
  for (std::size_t i = 0; i < 2 * queue->capacity(); ++i) {
    (void)queue->push(i, {std::span(memory().pageable).first(bytes)});
    queue->pop(memory().stream)->wait();
  }
  return *queue;
}

double through(GpuQueue& queue, Batches batches, std::size_t count,
               const std::function<Status(std::size_t)>& send) {
  cudaStream_t stream = memory().stream;
  Result<GpuQueue::Batch> last(Status::empty);
  const double took = race(2, [&](std::size_t me) {
    for (std::size_t number = 0; number < count; ++number) {
      if (me == 0) {
        check(send(number) == Status::ok, "sending");
        continue;
      }
      auto batch = queue.pop(stream);
      check(batch->info() == number, "the order");
      if (batches.kernel_seconds != 0) launch_wait(stream, batches.kernel_seconds);
      if (number + 1 < count) continue;
      cuda(cudaStreamSynchronize(stream));
      last = std::move(batch);
    }
  });
  check_arrival(&last->device(batches.columns - 1).back());
  return took;
}

}  // namespace

double by_commit(Batches batches, std::size_t count) {
  GpuQueue& queue = warm_queue(batches);
  const std::vector<std::size_t> sizes(batches.columns, batches.column_bytes());
  return through(queue, batches, count,
                 [&](std::size_t number) { return queue.reserve(sizes)->commit(number); });
}

double by_commit_alone(Batches batches, std::size_t count) {
  GpuQueue& queue = warm_queue(batches);
  const std::vector<std::size_t> sizes(batches.columns, batches.column_bytes());
  const double start = seconds_now();
  for (std::size_t number = 0; number < count; ++number) {
    check(queue.reserve(sizes)->commit(number) == Status::ok, "sending");
    check(queue.pop(memory().stream)->info() == number, "the order");
  }
  cuda(cudaStreamSynchronize(memory().stream));
  return seconds_now() - start;
}

double by_push(Batches batches, std::size_t count) {
  GpuQueue& queue = warm_queue(batches);
  std::vector<std::span<const std::byte>> columns;
  for (std::size_t at = 0; at < batches.bytes; at += batches.column_bytes())
    columns.emplace_back(&memory().pageable[at], batches.column_bytes());
  return through(queue, batches, count,
                 [&](std::size_t number) { return queue.push(number, columns); });
}

double by_pinned_copies(Batches batches, std::size_t count) {
  return timed(batches, [&](const Memory& all) {
    for (std::size_t i = 0; i < count; ++i) {
      const std::size_t at = offset_of(i % slots, batches);
      cuda(cudaMemcpyAsync(all.device + at, all.pinned + at, batches.bytes, cudaMemcpyHostToDevice,
                           all.stream));
    }
  });
}

double by_hand_over(Batches batches, std::size_t count) {
  static const HandOver parts;
  return timed(batches, [&](const Memory& all) {
    for (std::size_t i = 0; i < count; ++i) {
      const std::size_t slot = i % slots;
      const std::size_t at = offset_of(slot, batches);
      parts.send(slot, all.device + at, all.pinned + at, batches.bytes);
      parts.receive(slot, all.stream);
    }
  });
}

double by_hand_over_between_threads(Batches batches, std::size_t count) {
  static const HandOver parts;
  return timed(batches, [&](const Memory& all) {
    alignas(128) std::atomic<std::size_t> sent = 0;
    alignas(128) std::atomic<std::size_t> received = 0;
    race(2, [&](std::size_t me) {
      for (std::size_t i = 0; i < count; ++i) {
        const std::size_t at = offset_of(i % slots, batches);
        if (me == 0) {
          while (i >= received.load(std::memory_order_acquire) + slots) {
          }
          parts.send(i % slots, all.device + at, all.pinned + at, batches.bytes);
          sent.store(i + 1, std::memory_order_release);
        } else {
          while (i >= sent.load(std::memory_order_acquire)) {
          }
          parts.receive(i % slots, all.stream);
          received.store(i + 1, std::memory_order_release);
        }
      }
    });
  });
}

double by_pageable_copies(Batches batches, std::size_t count) {
  return timed(batches, [&](const Memory& all) {
    for (std::size_t i = 0; i < count * batches.columns; ++i) {
      const std::size_t at = i % batches.columns * batches.column_bytes();
      cuda(cudaMemcpy(all.device + at, &all.pageable[at], batches.column_bytes(),
                      cudaMemcpyHostToDevice));
    }
    cuda(cudaStreamSynchronize(cudaStreamLegacy));
  });
}

double by_depth_two_queue(Batches batches, std::size_t count) {
  return timed(batches, [&](const Memory& all) {
    MutexRing<cudaEvent_t> copies(2);
    MutexRing<std::byte*> free_slots(2);
    for (const std::size_t slot : {0U, 1U}) free_slots.push(all.device + slot * batches.bytes);
    race(2, [&](std::size_t me) {
      for (std::size_t i = 0; i < count; ++i) {
        cudaEvent_t event = nullptr;
        if (me == 0) {
          std::byte* const slot = free_slots.pop();
          for (std::size_t at = 0; at < batches.bytes; at += batches.column_bytes()) {
            cuda(cudaMemcpyAsync(slot + at, all.pinned + at, batches.column_bytes(),
                                 cudaMemcpyHostToDevice, all.stream));
          }
          cuda(cudaEventCreateWithFlags(&event, cudaEventDisableTiming));
          cuda(cudaEventRecord(event, all.stream));
          copies.push(+event);
        } else {
          event = copies.pop();
          cuda(cudaEventSynchronize(event));
          cuda(cudaEventDestroy(event));
          free_slots.push(all.device + i % 2 * batches.bytes);
        }
      }
    });
  });
}

double by_kernels_alone(Batches batches, std::size_t count) {
  const double start = seconds_now();
  for (std::size_t i = 0; i < count; ++i) launch_wait(memory().stream, batches.kernel_seconds);
  cuda(cudaStreamSynchronize(memory().stream));
  return seconds_now() - start;
}

bool has_torch() { return std::getenv("PENSTOCK_TORCH_PEER") != nullptr; }

double by_torch(Batches batches, std::size_t count) {
  static std::array<int, 2> ends{};
  static FILE* const answers = pipe(ends.data()) == 0 ? fdopen(ends[0], "r") : nullptr;
  static FILE* const requests = [] {
    const std::string command =
        R"(python3 "$PENSTOCK_TORCH_PEER" >/dev/fd/)" + std::to_string(ends[1]);
    FILE* const child = popen(command.c_str(), "w");  // NOLINT(*-command-processor,cert-env33-c)
    close(ends[1]);
    return child;
  }();
  std::array<char, 64> line{};
  check(
      std::fprintf(requests, "%zu %zu %zu\n", batches.columns, batches.column_bytes(), count) > 0 &&
          std::fflush(requests) == 0 && std::fgets(line.data(), line.size(), answers) != nullptr,
      "PyTorch's answer");
  return std::stod(line.data());
}

}  // namespace penstock::bench
