// TensorRow: one tensor for each column.
#pragma once

#include <cstdint>
#include <exception>
#include <vector>

#include "ops/core/schema.hpp"
#include "ops/core/tensor.hpp"

namespace penstock::ops {

/// A row without columns was dropped or, if it has an error, could not be loaded.
struct TensorRow : std::vector<Tensor> {
  /// In a row with masks and no listed image, the arrays are the images that the masks belong to.
  Role role_of(std::size_t column) const noexcept {
    const Role listed = schema->role_of(column);
    const bool is_array = column < size() && (*this)[column].shape().rank() >= 2;
    return listed == Role::value && is_array && schema->lists_only_masks() ? Role::image : listed;
  }

  std::uint64_t id = 0;  ///< the row's id in its source

  /// Distinguishes repeats of this id within an epoch. It is 0 if the sampler never repeats an id.
  std::uint64_t occurrence = 0;
  std::exception_ptr error;

  /// Never null. The source or function that sets it keeps it alive.
  const Schema* schema = &Schema::unnamed();
  bool is_cache_miss = false;
};

}  // namespace penstock::ops
