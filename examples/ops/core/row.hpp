// TensorRow: one tensor for each column.
#pragma once

#include <cstdint>
#include <exception>
#include <vector>

#include "ops/core/schema.hpp"
#include "ops/core/tensor.hpp"

namespace penstock::ops {

/// Without columns it was dropped or, if it has an error, could not be loaded.
struct TensorRow : std::vector<Tensor> {
  Role role_of(std::size_t column) const noexcept { return schema->role_of(column); }

  std::uint64_t id = 0;  ///< in its source

  /// Tells apart the times that an epoch has this id. It is 0 if its sampler never repeats one.
  std::uint64_t occurrence = 0;
  std::exception_ptr error;

  /// Never null. The source or function that sets it keeps it alive.
  const Schema* schema = &Schema::unnamed();
  bool is_cache_miss = false;
};

}  // namespace penstock::ops
