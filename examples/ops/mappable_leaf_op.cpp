#include "ops/mappable_leaf_op.hpp"

#include <algorithm>
#include <array>
#include <string>

#include "ops/text.hpp"

namespace penstock::ops {
namespace {

void empty_out(TensorRow& row) {
  row.clear();
  row.reserve(2);
  if (row.error) row.error = nullptr;
}

}  // namespace

MappableLeafOp::MappableLeafOp(const Shared<Source>& source)
    : MappableLeafOp(source, SequentialSampler(source->size())) {}

void MappableLeafOp::load(std::uint64_t epoch, std::uint64_t first, std::span<TensorRow> rows,
                          const Worker& worker) const {
  const Timeline::Span span = worker.begin("read");
  const std::uint64_t source_size = source_->size();
  const std::size_t best = best_run();
  const bool in_runs = best > 1;
  const bool may_repeat = sampler_->may_repeat();
  std::array<std::uint64_t, 64> buffer;
  const std::size_t most = in_runs ? std::min(best, buffer.size()) : buffer.size();
  for (std::size_t done = 0; done < rows.size(); done += most) {
    const auto run = rows.subspan(done, std::min(most, rows.size() - done));
    sampler_->sample(epoch, first + done, std::span(buffer).first(run.size()));
    for (std::size_t i = 0; i < run.size(); ++i) {
      if (buffer[i] >= source_size) {
        throw std::out_of_range(
            formatted("the sampler asks for row {} of a source with {}", buffer[i], source_size));
      }
      run[i].id = buffer[i];
      run[i].occurrence = may_repeat ? 1 + sampler_->global_position(first + done + i) : 0;
      if (in_runs) empty_out(run[i]);
    }
    if (in_runs) source_->load_ready(run);
    for (TensorRow& row : run) {
      if (worker.stop.stop_requested()) throw Cancelled();
      if (in_runs && !row.empty()) continue;
      empty_out(row);
      attempt(row, [&] {
        source_->load(row.id, row);
        if (row.empty()) throw std::invalid_argument(name_of(row.id) + " has no columns");
      });
    }
  }
}

}  // namespace penstock::ops
