// The store in this process's memory.
#pragma once

#include <filesystem>

#include "ops/cache/stores/store.hpp"
#include "ops/io/spill_file.hpp"

namespace penstock::ops {

/// Holds `budget` bytes in memory. Beyond that it spills to a nameless file in `spill`, which goes
/// with the process. Without a `spill` folder, or room in it, it is then full.
std::shared_ptr<Store> memory_store(
    std::uint64_t budget, std::optional<std::filesystem::path> spill = default_spill_folder());

}  // namespace penstock::ops
