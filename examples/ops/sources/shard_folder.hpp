// Which files of a folder are a WebDataset's shards.
#pragma once

#include <filesystem>
#include <optional>
#include <vector>

#include "ops/sources/split.hpp"

namespace penstock::ops {

/// The tar archives directly in it, sorted. Of folders such as train/ and val/, or of names such as
/// train-000.tar and val-000.tar, only the split's, by default train's.
std::vector<std::filesystem::path> shards_in(const std::filesystem::path& folder,
                                             std::optional<Split> split);

}  // namespace penstock::ops
