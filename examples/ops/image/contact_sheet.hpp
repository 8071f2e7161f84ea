// A batch of images as one PNG file, to see what a model would.
#pragma once

#include <filesystem>

#include "ops/core/tensor.hpp"

namespace penstock::ops {

/// `batch` is uint8, rows x height x width x channels. Of a large one, the first 256
/// rows are shown. Throws a DataError if the file cannot be written.
void write_contact_sheet(const std::filesystem::path& path, const Tensor& batch);

}  // namespace penstock::ops
