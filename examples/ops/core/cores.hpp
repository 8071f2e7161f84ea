// How many cores a process may keep busy.
#pragma once

#include <cstddef>
#include <filesystem>
#include <optional>

namespace penstock::ops {

/// The least CPU quota, in cores, of this process's cgroup and those above it, in version 1 or 2.
/// `root` is the folder that contains proc/ and sys/.
std::optional<double> cpu_quota(const std::filesystem::path& root = "/");

/// This process's share of the cores: by its affinity, its quota, and the ranks on its host.
std::size_t usable_cores();

}  // namespace penstock::ops
