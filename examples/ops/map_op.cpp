#include "ops/map_op.hpp"

#include <algorithm>
#include <numeric>

namespace penstock::ops {
namespace {

// Stored states rely on the draws of a first occurrence, so 0 changes nothing.
std::uint64_t varied(std::uint64_t seed, std::uint64_t occurrence) noexcept {
  return occurrence == 0 ? seed : mix(~seed, occurrence);
}

}  // namespace

// The name is part of the key, or two ops with one seed would make the same draws.
MapOp::MapOp(Shared<MappableOp> input, Function function, std::uint64_t seed, std::string name)
    : input_(std::move(input)),
      function_(std::move(function)),
      key_(std::accumulate(
          name.begin(), name.end(), mix(seed, 1),
          [](std::uint64_t key, unsigned char letter) { return mix(key, letter); })),
      seed_(varied(key_, input_->maps_with(key_))),
      name_(std::move(name)) {
  if (!function_) throw std::invalid_argument("a MapOp's function is null");
}

// In short runs, so that each row is still in the cache and few are held in their larger form.
void MapOp::load(std::uint64_t epoch, std::uint64_t first, std::span<TensorRow> rows,
                 const Worker& worker) const {
  for (std::size_t i = 0, loaded = 0; i < rows.size(); ++i) {
    if (i == loaded) {
      const std::size_t run = std::min(best_run(), rows.size() - i);
      input_->load(epoch, first + i, rows.subspan(i, run), worker);
      loaded += run;
    }
    TensorRow& row = rows[i];
    if (row.empty()) continue;
    const Timeline::Span span = worker.begin(name_);
    Random random(varied(mix(mix(seed_, epoch), row.id), row.occurrence));
    attempt(row, [&] { function_(row, random); });
  }
}

}  // namespace penstock::ops
