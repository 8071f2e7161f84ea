// A process's share of the cores.
#include "ops/core/cores.hpp"

#include <cstdlib>
#include <fstream>
#include <map>

#include "ops/core/launcher.hpp"
#include "ops/scratch_folder.hpp"
#include "support/check.hpp"

namespace penstock::ops {
namespace {

using Texts = std::map<std::string, std::string>;

std::optional<double> quota_among(const std::string& groups, Texts files) {
  const test::ScratchFolder root;
  files["../../../proc/self/cgroup"] = groups;
  for (const auto& [name, text] : files) {
    const auto path = (root.path / "sys/fs/cgroup" / name).lexically_normal();
    std::filesystem::create_directories(path.parent_path());
    std::ofstream(path) << text << '\n';
  }
  return cpu_quota(root.path);
}

template <class Ask>
auto with_variables(const Texts& variables, Ask ask) {
  for (const auto& [name, value] : variables) ::setenv(name.c_str(), value.c_str(), 1);
  const auto answer = ask();
  for (const auto& [name, value] : variables) ::unsetenv(name.c_str());
  return answer;
}

TEST_CASE("the CPU quota is the least of a cgroup's and its parents', in either version") {
  CHECK(quota_among("0::/", {{"cpu.max", "max 100000"}}) == std::nullopt);
  CHECK(quota_among("0::/", {{"cpu.max", "250000 100000"}}) == 2.5);
  CHECK(quota_among("0::/job/step",
                    {{"job/cpu.max", "300000 100000"}, {"job/step/cpu.max", "max 100000"}}) == 3);
  const std::string version_1 = "3:cpuset:/other\n2:cpu,cpuacct:/docker/1f\n0::/";
  const auto with_quota = [](const std::string& group, const char* quota) {
    return Texts{{group + "/cpu.cfs_quota_us", quota}, {group + "/cpu.cfs_period_us", "100000"}};
  };
  CHECK(quota_among(version_1, with_quota("cpu", "400000")) == 4);
  CHECK(quota_among(version_1, with_quota("cpu/docker/1f", "50000")) == 0.5);
  CHECK(quota_among(version_1, with_quota("cpu", "-1")) == std::nullopt);
  CHECK(quota_among(version_1, with_quota("cpu/other", "50000")) == std::nullopt);
}

TEST_CASE("the ranks of a host share its cores") {
  const auto ranks = [] { return local_rank().count; };
  CHECK(with_variables({{"LOCAL_WORLD_SIZE", "8"}, {"SLURM_STEP_TASKS_PER_NODE", "1"}}, ranks) ==
        8);
  CHECK(with_variables({{"OMPI_COMM_WORLD_LOCAL_SIZE", "4"}}, ranks) == 4);
  CHECK(with_variables({{"SLURM_STEP_TASKS_PER_NODE", "6(x2),5"}}, ranks) == 6);
  CHECK(with_variables({{"LOCAL_RANK", "0"}, {"WORLD_SIZE", "3"}, {"MASTER_ADDR", "127.0.0.1"}},
                       ranks) == 3);
  CHECK(with_variables(
            {{"SLURM_JOB_ID", "1"}, {"SLURM_PROCID", "0"}, {"SLURM_TASKS_PER_NODE", "8"}}, ranks) ==
        1);
  CHECK(with_variables({{"LOCAL_WORLD_SIZE", "100000"}}, usable_cores) == 1);
  CHECK(with_variables({{"LOCAL_WORLD_SIZE", "1"}}, usable_cores) == usable_cores());
}

}  // namespace
}  // namespace penstock::ops
