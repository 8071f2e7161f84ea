#include "ops/pipeline/mappable_leaf_op.hpp"

#include <algorithm>
#include <array>
#include <string>

#include "ops/core/text.hpp"

namespace penstock::ops {

MappableLeafOp::MappableLeafOp(const Shared<Source>& source)
    : MappableLeafOp(source, SequentialSampler(source->size())) {}

// Leaves each row empty, with its id.
void MappableLeafOp::sample(std::uint64_t epoch, std::uint64_t first,
                            std::span<TensorRow> rows) const {
  const std::uint64_t source_size = source_->size();
  const Schema& schema = source_->schema();
  const bool may_repeat = sampler_->may_repeat();
  std::array<std::uint64_t, 64> ids;
  for (std::size_t i = 0; i < rows.size(); ++i) {
    if (i % ids.size() == 0)
      sampler_->sample(epoch, first + i,
                       std::span(ids).first(std::min(ids.size(), rows.size() - i)));
    TensorRow& row = rows[i];
    row.id = ids[i % ids.size()];
    if (row.id >= source_size) {
      throw std::out_of_range(
          formatted("the sampler asks for row {} of a source with {}", row.id, source_size));
    }
    row.occurrence = may_repeat ? 1 + sampler_->global_position(first + i) : 0;
    row.clear();
    row.reserve(2);
    if (row.error) row.error = nullptr;
    row.schema = &schema;
    row.is_cache_miss = false;
  }
}

void MappableLeafOp::load(std::uint64_t epoch, std::uint64_t first, std::span<TensorRow> rows,
                          const Worker& worker) const {
  if (worker.already_loaded == this) return;
  const Timeline::Span span = worker.begin("read");
  sample(epoch, first, rows);
  const std::size_t best = best_run();
  const std::size_t most = best > 1 ? best : rows.size();
  for (std::size_t done = 0; done < rows.size(); done += most) {
    const auto run = rows.subspan(done, std::min(most, rows.size() - done));
    if (best > 1) source_->load_ready(run, worker.stop);
    for (TensorRow& row : run) {
      if (worker.stop.stop_requested()) throw Cancelled();
      if (!row.empty() || row.error) continue;
      attempt(row, [&] {
        source_->load(row.id, row);
        if (row.empty()) throw std::invalid_argument(name_of(row.id) + " has no columns");
      });
    }
  }
}

}  // namespace penstock::ops
