// Rows that name their image files, as a Python data set's do.
//
// An image or mask column of such a row is a file's bytes or, if it is text, its path.
#pragma once

#include <memory>

#include "ops/cache/cache_lookup_op.hpp"
#include "ops/pipeline/map_op.hpp"

namespace penstock::ops {

/// Reads the files that a row names, and calls `then`. An error names the file.
MapOp::Function after_reading_files(MapOp::Function then);

/// Prepares a row's images and masks through a store, and calls `finish`.
///
/// Such a row may change from one epoch to the next. So its entry includes a hash of its files, and
/// is used only if that hash still matches.
MapOp::Function through_checked_cache(RowStore store, Prepare prepare, MapOp::Function finish);

}  // namespace penstock::ops
