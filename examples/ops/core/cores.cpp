#include "ops/core/cores.hpp"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <fstream>
#include <string>

#include "ops/core/launcher.hpp"

namespace penstock::ops {
namespace {

// One cgroup's CPU quota. For no limit, version 2 says "max", which fails to parse, and 1 says -1.
std::optional<double> quota_in(const std::filesystem::path& group) {
  long long quota = 0;
  long long period = 0;
  if (!(std::ifstream(group / "cpu.max") >> quota >> period)) {
    std::ifstream(group / "cpu.cfs_quota_us") >> quota;
    std::ifstream(group / "cpu.cfs_period_us") >> period;
  }
  if (quota <= 0 || period <= 0) return std::nullopt;
  return static_cast<double>(quota) / static_cast<double>(period);
}

std::size_t online_cores() { return static_cast<std::size_t>(::sysconf(_SC_NPROCESSORS_ONLN)); }

std::size_t cores_in_affinity(pid_t process) {
  cpu_set_t allowed;
  if (::sched_getaffinity(process, sizeof allowed, &allowed) != 0) return online_cores();
  return static_cast<std::size_t>(CPU_COUNT(&allowed));
}

}  // namespace

// A container sees its own group at the top of the mount, whatever path /proc gives. Going up
// from that path reaches it too.
std::optional<double> cpu_quota(const std::filesystem::path& root) {
  std::optional<double> least;
  std::ifstream groups(root / "proc/self/cgroup");
  for (std::string id, controllers, path; std::getline(groups, id, ':') &&
                                          std::getline(groups, controllers, ':') &&
                                          std::getline(groups, path);) {
    if (!controllers.empty() && !(',' + controllers + ',').contains(",cpu,")) continue;
    const std::filesystem::path mount = root / "sys/fs/cgroup" / (controllers.empty() ? "" : "cpu");
    for (auto group = std::filesystem::path(path).relative_path();; group = group.parent_path()) {
      if (const auto quota = quota_in(mount / group))
        least = std::min(*quota, least.value_or(*quota));
      if (group.empty()) break;
    }
  }
  return least;
}

std::size_t usable_cores() {
  const std::size_t own = cores_in_affinity(0);
  // The cores that the ranks divide among them. A rank bound to cores has its share already.
  auto shared = static_cast<double>(
      launcher_binds_cores() ? online_cores() : std::max(own, cores_in_affinity(::getppid())));
  shared = std::min(shared, cpu_quota().value_or(shared));
  const double share = std::ceil(shared / static_cast<double>(local_rank().count));
  return std::clamp<std::size_t>(static_cast<std::size_t>(share), 1, own);
}

}  // namespace penstock::ops
