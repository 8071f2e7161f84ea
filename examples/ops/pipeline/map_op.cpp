#include "ops/pipeline/map_op.hpp"

#include <numeric>

namespace penstock::ops {
namespace {

// Derives a seed for a repeat. Occurrence 0 keeps `seed`, since stored states rely on its draws.
std::uint64_t varied(std::uint64_t seed, std::uint64_t occurrence) noexcept {
  return occurrence == 0 ? seed : mix(~seed, occurrence);
}

}  // namespace

// The name is part of the key, or two ops with one seed would make the same draws.
MapOp::MapOp(Shared<MappableOp> input, Function function, std::uint64_t seed, std::string name,
             Drops drops)
    : input_(std::move(input)),
      function_(std::move(function)),
      key_(std::accumulate(
          name.begin(), name.end(), mix(seed, 1),
          [](std::uint64_t key, unsigned char letter) { return mix(key, letter); })),
      seed_(varied(key_, input_->maps_with(key_))),
      name_(std::move(name)),
      drops_(drops) {
  if (!function_) throw std::invalid_argument("a MapOp's function is null");
}

void MapOp::load(std::uint64_t epoch, std::uint64_t first, std::span<TensorRow> rows,
                 const Worker& worker) const {
  input_->load(epoch, first, rows, worker);
  const Timeline::Span span = worker.begin(name_);
  const std::uint64_t epoch_seed = mix(seed_, epoch);
  for (TensorRow& row : rows) {
    if (worker.stop.stop_requested()) throw Cancelled();
    if (row.empty()) continue;
    Random random(varied(mix(epoch_seed, row.id), row.occurrence));
    attempt(row, [&] {
      function_(row, random);
      if (row.empty() && drops_ == Drops::never)
        throw std::logic_error(name_ + " has dropped a row, though it never drops one");
    });
  }
}

}  // namespace penstock::ops
