// The simulated CUDA runtime. Where CUDA may or may not be helpful, it is not: no free
// synchronises, pinned memory is barely aligned, and an event is not ready when first asked.
//
// If PENSTOCK_SIM_REMOVE is FILE:LINE, the record, wait or query written there does nothing.
#include <cuda_runtime_api.h>

#include <array>
#include <atomic>
#include <cstdlib>
#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <string_view>
#include <thread>
#include <utility>

#include "controls.hpp"
#include "timeline.hpp"

struct CUstream_st {
  int id = 0;
  int device = 0;
  bool blocking = true;
  bool legacy = false;
  bool capturing = false;
  penstock::sim::Point tail;
};

struct CUevent_st {
  int device = 0;
  int queries = 0;
  penstock::sim::Point snapshot;
};

namespace penstock::sim {
namespace {

struct Block {
  bool pinned;
  std::size_t size;
  std::vector<std::byte> storage;
};

struct Machine {
  int devices = 2;
  int driver = 13000;
  cudaError_t sticky = cudaSuccess;
  std::size_t calls_to_failure = 0;
  std::string failed_call;
  bool copies_held = false;
  bool capture_spoilt = false;
  int streams_made = 0;
  std::map<std::string, std::size_t> calls;
  std::set<int> contexts;
  std::map<const void*, Block> blocks;
  std::list<std::vector<std::byte>> freed;  // what queued work may still point to
  std::map<cudaEvent_t, std::unique_ptr<CUevent_st>> events;
  std::map<cudaStream_t, std::unique_ptr<CUstream_st>> streams;
  std::map<std::pair<int, int>, CUstream_st> default_streams;  // by device, and thread or 0
  Timeline timeline;
};

std::mutex mutex;
Machine machine;
std::atomic<int> threads_seen{0};

thread_local const int this_thread = ++threads_seen;
thread_local int current_device = 0;
thread_local std::vector<int> devices_below;  // those that a pushed context hides
thread_local cudaError_t last_error = cudaSuccess;
thread_local cudaStreamCaptureMode capture_mode = cudaStreamCaptureModeGlobal;

struct Refusal {
  cudaError_t error;
};

void require(bool holds, cudaError_t error) {
  if (!holds) throw Refusal{error};
}

cudaError_t call(const char* name, const std::function<void()>& body) {
  const std::lock_guard lock(mutex);
  ++machine.calls[name];
  try {
    if (machine.calls_to_failure != 0 && --machine.calls_to_failure == 0) {
      machine.failed_call = name;
      throw Refusal{cudaErrorUnknown};
    }
    require(machine.sticky == cudaSuccess, machine.sticky);
    body();
    return cudaSuccess;
  } catch (const Refusal& refusal) {
    return refusal.error == cudaErrorNotReady ? refusal.error : last_error = refusal.error;
  }
}

cudaError_t call(const char* name, CallSite site, const std::function<void()>& body) {
  static const char* const removed = std::getenv("PENSTOCK_SIM_REMOVE");
  if (removed != nullptr && (site.file + (':' + std::to_string(site.line))).ends_with(removed))
    return cudaSuccess;
  return call(name, body);
}

void for_each_stream(const std::function<void(CUstream_st&)>& visit) {
  for (auto& entry : machine.streams) visit(*entry.second);
  for (auto& entry : machine.default_streams) visit(entry.second);
}

// While any thread captures, such a call is refused and spoils the capture.
void unsafe_in_capture() {
  for_each_stream([](const CUstream_st& stream) {
    if (!stream.capturing || capture_mode == cudaStreamCaptureModeRelaxed) return;
    machine.capture_spoilt = true;
    throw Refusal{cudaErrorStreamCaptureUnsupported};
  });
}

CUstream_st& stream_of(cudaStream_t handle) {
  if (handle != nullptr && handle != cudaStreamLegacy && handle != cudaStreamPerThread) {
    require(machine.streams.contains(handle), cudaErrorInvalidResourceHandle);
    return *handle;
  }
  machine.contexts.insert(current_device);
  const bool legacy = handle != cudaStreamPerThread;
  CUstream_st& stream = machine.default_streams[{current_device, legacy ? 0 : this_thread}];
  if (stream.id == 0) stream = {++machine.streams_made, current_device, true, legacy, false, {}};
  for_each_stream([&](const CUstream_st& other) {
    require(!(legacy && other.blocking && other.capturing), cudaErrorStreamCaptureImplicit);
  });
  return stream;
}

// The stream, ordered after those that it synchronises with, for more work to be put on it.
CUstream_st& joined(cudaStream_t handle) {
  CUstream_st& stream = stream_of(handle);
  machine.capture_spoilt |= stream.capturing;
  for_each_stream([&](const CUstream_st& other) {
    if (other.device == stream.device && other.blocking && stream.blocking &&
        other.legacy != stream.legacy)
      merge(stream.tail, other.tail);
  });
  return stream;
}

CUevent_st& event_of(cudaEvent_t handle) {
  require(machine.events.contains(handle), cudaErrorInvalidResourceHandle);
  return *handle;
}

void wait_for(
    Point point) {  // NOLINT(performance-unnecessary-value-param): the original may change
  unsafe_in_capture();
  while (!machine.timeline.run_to(point)) {
    mutex.unlock();
    std::this_thread::sleep_for(std::chrono::microseconds(200));
    mutex.lock();
  }
  require(machine.sticky == cudaSuccess, machine.sticky);
}

void allocate(void** address, std::size_t size, bool pinned) {
  unsafe_in_capture();
  machine.contexts.insert(current_device);
  require(size < std::size_t{1} << 32U, cudaErrorMemoryAllocation);
  Block block{pinned, size, std::vector<std::byte>(size + 512)};
  *address = &block.storage[256 - reinterpret_cast<std::uintptr_t>(block.storage.data()) % 256 +
                            (pinned ? 16 : 0)];
  machine.blocks.emplace(*address, std::move(block));
}

void release(void* address, bool pinned) {
  unsafe_in_capture();
  require(machine.blocks.contains(address) && machine.blocks.at(address).pinned == pinned,
          cudaErrorInvalidValue);
  machine.timeline.forget(machine.blocks.extract(address).mapped().storage);
}

bool lies_in_a_block(const void* address, std::size_t size, bool pinned) {
  auto after = machine.blocks.upper_bound(address);
  if (after == machine.blocks.begin()) return false;
  const auto& [start, block] = *--after;
  return block.pinned == pinned && reinterpret_cast<std::uintptr_t>(address) + size <=
                                       reinterpret_cast<std::uintptr_t>(start) + block.size;
}

// All the work on a device. Asking for it spoils any capture.
Point all_work(int device) {
  Point all;
  for_each_stream([&](const CUstream_st& stream) {
    machine.capture_spoilt |= stream.capturing;
    if (stream.device == device) merge(all, stream.tail);
  });
  return all;
}

// The driver's functions. A context points to its device's number.
std::array<int, 8> device_numbers{0, 1, 2, 3, 4, 5, 6, 7};

int device_of(void* context) { return *static_cast<int*>(context); }
void* context_of(int device) { return &device_numbers.at(static_cast<std::size_t>(device)); }

int get_device(int* device, int index) {
  *device = index;
  return 0;
}
int retain_context(void** context, int device) {
  return call("cuDevicePrimaryCtxRetain", [&] {
    machine.contexts.insert(device);
    *context = context_of(device);
  });
}
int get_context(void** context) {
  *context = context_of(current_device);
  return 0;
}
int push_context(void* context) {
  return call("cuCtxPushCurrent",
              [&] { devices_below.push_back(std::exchange(current_device, device_of(context))); });
}
int pop_context(void** /*context*/) {
  current_device = devices_below.back();
  devices_below.pop_back();
  return 0;
}
int record_context(void* context, cudaEvent_t event) {
  return call("cuCtxRecordEvent",
              [&] { event_of(event) = {device_of(context), 0, all_work(device_of(context))}; });
}

}  // namespace

void boot(int devices, int driver, cudaError_t start_error) {
  const std::lock_guard lock(mutex);
  machine = {};
  machine.devices = devices;
  machine.driver = driver;
  machine.sticky = start_error;
  current_device = 0;
  last_error = cudaSuccess;
  capture_mode = cudaStreamCaptureModeGlobal;
}

void hold(cudaStream_t stream, std::function<bool()> may_run) {
  const std::lock_guard lock(mutex);
  CUstream_st& held = joined(stream);
  machine.timeline.add(held.id, held.tail, {{}, {}, std::move(may_run)});
}

cudaError_t launch(cudaStream_t handle, std::span<std::byte> to, std::span<const std::byte> from,
                   std::function<void()> kernel) {
  return call("cudaLaunchKernelEx", [&] {
    CUstream_st& stream = joined(handle);
    require(stream.device == current_device, cudaErrorInvalidResourceHandle);
    require(lies_in_a_block(to.data(), to.size(), false) &&
                lies_in_a_block(from.data(), from.size(), false),
            cudaErrorIllegalAddress);
    machine.timeline.add(stream.id, stream.tail, {to, from, {}, std::move(kernel)});
  });
}

void hold_copies(bool held) {
  const std::lock_guard lock(mutex);
  machine.copies_held = held;
}

void fail_call(std::size_t n) {
  const std::lock_guard lock(mutex);
  machine.calls_to_failure = n;
}

void poison(cudaError_t error) {
  const std::lock_guard lock(mutex);
  machine.sticky = error;
  machine.timeline.drop_all();
}

std::string failed_call() {
  const std::lock_guard lock(mutex);
  return machine.failed_call;
}

std::map<std::string, std::size_t> calls() {
  const std::lock_guard lock(mutex);
  return machine.calls;
}

std::size_t live_objects() {
  const std::lock_guard lock(mutex);
  return machine.blocks.size() + machine.events.size() + machine.streams.size();
}

Allocated allocated() {
  const std::lock_guard lock(mutex);
  Allocated bytes;
  for (const auto& [address, block] : machine.blocks)
    (block.pinned ? bytes.pinned : bytes.device) += block.size;
  return bytes;
}

std::set<int> contexts() {
  const std::lock_guard lock(mutex);
  return machine.contexts;
}

std::vector<std::string> faults() {
  const std::lock_guard lock(mutex);
  return machine.timeline.faults;
}

}  // namespace penstock::sim

using namespace penstock::sim;  // NOLINT(google-build-using-namespace)

const char* cudaGetErrorName(cudaError_t error) {
  return error == cudaErrorIllegalAddress ? "cudaErrorIllegalAddress" : "cudaErrorSimulated";
}
const char* cudaGetErrorString(cudaError_t) { return "simulated"; }
cudaError_t cudaGetLastError() { return std::exchange(last_error, cudaSuccess); }

cudaError_t cudaDriverGetVersion(int* version) {
  const std::lock_guard lock(mutex);
  *version = machine.driver;
  return cudaSuccess;
}

cudaError_t cudaGetDriverEntryPointByVersion(const char* name, void** address, unsigned version,
                                             unsigned) {
  const std::map<std::string_view, void*> functions{
      {"cuDeviceGet", reinterpret_cast<void*>(get_device)},
      {"cuDevicePrimaryCtxRetain", reinterpret_cast<void*>(retain_context)},
      {"cuCtxGetCurrent", reinterpret_cast<void*>(get_context)},
      {"cuCtxPushCurrent", reinterpret_cast<void*>(push_context)},
      {"cuCtxPopCurrent", reinterpret_cast<void*>(pop_context)},
      {"cuCtxRecordEvent", reinterpret_cast<void*>(record_context)},
  };
  const std::lock_guard lock(mutex);
  if (std::cmp_greater(version, machine.driver)) return last_error = cudaErrorInvalidValue;
  *address = functions.at(name);
  return cudaSuccess;
}

cudaError_t cudaGetDeviceCount(int* count) {
  return call(__func__, [&] { *count = machine.devices; });
}
cudaError_t cudaGetDevice(int* device) {
  return call(__func__, [&] { *device = current_device; });
}

cudaError_t cudaSetDevice(int device) {
  return call(__func__, [&] {
    require(device >= 0 && device < machine.devices, cudaErrorInvalidDevice);
    current_device = device;
    machine.contexts.insert(device);
  });
}

cudaError_t cudaDeviceSynchronize(CallSite site) {
  return call(__func__, site, [&] { wait_for(all_work(current_device)); });
}

cudaError_t cudaMalloc(void** address, std::size_t size) {
  return call(__func__, [&] { allocate(address, size, false); });
}
cudaError_t cudaHostAlloc(void** address, std::size_t size, unsigned) {
  return call(__func__, [&] { allocate(address, size, true); });
}
cudaError_t cudaFree(void* address) {
  return call(__func__, [&] { release(address, false); });
}
cudaError_t cudaMallocAsync(void** address, std::size_t size, cudaStream_t) {
  return call(__func__, [&] { allocate(address, size, false); });
}

// Its next owner overwrites it, in stream order.
cudaError_t cudaFreeAsync(void* address, cudaStream_t handle) {
  return call(__func__, [&] {
    require(machine.blocks.contains(address), cudaErrorInvalidValue);
    auto& storage =
        machine.freed.emplace_back(std::move(machine.blocks.extract(address).mapped().storage));
    CUstream_st& stream = joined(handle);
    machine.timeline.add(stream.id, stream.tail,
                         {storage, machine.freed.emplace_back(storage.size()), {}});
  });
}

cudaError_t cudaFreeHost(void* address) {
  return call(__func__, [&] { release(address, true); });
}

cudaError_t cudaMemsetAsync(void* to, int value, std::size_t size, cudaStream_t handle) {
  const std::span bytes(static_cast<std::byte*>(to), size);
  return launch(handle, bytes, bytes,
                [=] { std::ranges::fill(bytes, static_cast<std::byte>(value)); });
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, std::size_t size, cudaMemcpyKind kind,
                            cudaStream_t handle) {
  return call(__func__, [&] {
    const bool to_device = kind == cudaMemcpyHostToDevice;
    require(size == 0 || ((kind == cudaMemcpyDeviceToHost || lies_in_a_block(to, size, false)) &&
                          lies_in_a_block(from, size, to_device)),
            cudaErrorInvalidValue);
    CUstream_st& stream = joined(handle);
    machine.timeline.add(stream.id, stream.tail,
                         {{static_cast<std::byte*>(to), size},
                          {static_cast<const std::byte*>(from), size},
                          [to_device] { return !to_device || !machine.copies_held; }});
  });
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* handle, unsigned flags) {
  return call(__func__, [&] {
    machine.contexts.insert(current_device);
    auto stream = std::make_unique<CUstream_st>(CUstream_st{
        ++machine.streams_made, current_device, flags != cudaStreamNonBlocking, false, false, {}});
    *handle = stream.get();
    machine.streams[*handle] = std::move(stream);
  });
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  return call(__func__,
              [&] { require(machine.streams.erase(stream) == 1, cudaErrorInvalidResourceHandle); });
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream, CallSite site) {
  return call(__func__, site, [&] { wait_for(joined(stream).tail); });
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned, CallSite site) {
  return call(__func__, site, [&] { merge(joined(stream).tail, event_of(event).snapshot); });
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* handle, unsigned) {
  return call(__func__, [&] {
    machine.contexts.insert(current_device);
    auto event = std::make_unique<CUevent_st>(CUevent_st{current_device, 0, {}});
    *handle = event.get();
    machine.events[*handle] = std::move(event);
  });
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
  return call(__func__,
              [&] { require(machine.events.erase(event) == 1, cudaErrorInvalidResourceHandle); });
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t handle, CallSite site) {
  return call(__func__, site, [&] {
    const CUstream_st& stream = joined(handle);
    require(event_of(event).device == stream.device, cudaErrorInvalidResourceHandle);
    *event = {stream.device, 0, stream.tail};
  });
}

cudaError_t cudaEventQuery(cudaEvent_t event, CallSite site) {
  return call(__func__, site, [&] {
    unsafe_in_capture();
    const Point& point = event_of(event).snapshot;
    require(
        ++event->queries > 2 ? machine.timeline.run_to(point) : machine.timeline.has_reached(point),
        cudaErrorNotReady);
  });
}

cudaError_t cudaEventSynchronize(cudaEvent_t event, CallSite site) {
  return call(__func__, site, [&] { wait_for(event_of(event).snapshot); });
}

cudaError_t cudaThreadExchangeStreamCaptureMode(cudaStreamCaptureMode* mode) {
  return call(__func__, [&] { std::swap(*mode, capture_mode); });
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode) {
  return call(__func__, [&] {
    stream_of(stream).capturing = true;
    machine.capture_spoilt = false;
  });
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph) {
  return call(__func__, [&] {
    stream_of(stream).capturing = false;
    *graph = nullptr;
    require(!machine.capture_spoilt, cudaErrorStreamCaptureInvalidated);
  });
}

cudaError_t cudaStreamIsCapturing(cudaStream_t stream, cudaStreamCaptureStatus* status) {
  return call(__func__, [&] {
    *status =
        stream_of(stream).capturing ? cudaStreamCaptureStatusActive : cudaStreamCaptureStatusNone;
  });
}

cudaError_t cudaGraphDestroy(cudaGraph_t) { return cudaSuccess; }
