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
  /// In a row with masks and no listed image, the arrays are the images that the masks belong to.
  Role role_of(std::size_t column) const noexcept {
    const Role listed = schema->role_of(column);
    const bool is_array = column < size() && (*this)[column].shape().rank() >= 2;
    return listed == Role::value && is_array && schema->lists_only_masks() ? Role::image : listed;
  }

  std::uint64_t id = 0;  ///< in its source

  /// Tells apart the times that an epoch has this id. It is 0 if its sampler never repeats one.
  std::uint64_t occurrence = 0;
  std::exception_ptr error;

  /// Never null. The source or function that sets it keeps it alive.
  const Schema* schema = &Schema::unnamed();
  bool is_cache_miss = false;
};

}  // namespace penstock::ops
