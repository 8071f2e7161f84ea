// The store in this process's memory.
#pragma once

#include <filesystem>

#include "ops/cache/stores/store.hpp"
#include "ops/io/spill_file.hpp"

namespace penstock::ops {

/// Holds `budget` bytes in memory, and spills the rest to an unlinked file in `spill`, which is
/// freed when the process exits. Without a `spill` folder, or room in it, the store is then full.
std::shared_ptr<Store> memory_store(
    std::uint64_t budget, std::optional<std::filesystem::path> spill = default_spill_folder());

}  // namespace penstock::ops
