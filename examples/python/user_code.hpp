// A user's data set and transform, as parts of a pipeline.
//
// Each is given as a weak reference, since the garbage collector cannot see a cycle that runs
// through C++. Whoever owns the pipeline keeps them alive.
#pragma once

#include <memory>

#include "ops/pipeline/map_op.hpp"
#include "ops/sources/source.hpp"
#include "python/structure.hpp"

namespace penstock::python {

/// What becomes of a row's columns that are not files.
enum class Leaves {
  converted,
  kept,           ///< as Python objects, for a transform
  kept_but_image  ///< but an array that is taken for the image is converted
};

/// `reader` refers to a penstock._data.Reader.
std::shared_ptr<ops::Source> python_source(py::object reader, std::uint64_t size,
                                           bool is_thread_safe, Leaves leaves);

/// `function` is a weak reference to a callable that takes a row and a seed, and returns a row.
/// Rows that come from C++ have the structure `plain`.
ops::MapOp::Function python_transform(py::object function, std::shared_ptr<const Structure> plain);

/// The structure of a row or a batch: its schema if that is a Structure, and otherwise `plain`.
const Structure& structure_of(const ops::Schema& schema,
                              const std::shared_ptr<const Structure>& plain) noexcept;

}  // namespace penstock::python
