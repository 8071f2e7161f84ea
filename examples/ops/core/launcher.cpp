#include "ops/core/launcher.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <stdexcept>
#include <string_view>

#include "ops/core/text.hpp"

namespace penstock::ops {
namespace {

struct Launcher {
  const char *rank, *world, *local_rank, *local_world;
};

// The innermost first: Slurm may start mpirun, and either may start torchrun.
constexpr std::array<Launcher, 5> launchers{{
    {"RANK", "WORLD_SIZE", "LOCAL_RANK", "LOCAL_WORLD_SIZE"},
    {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_RANK",
     "OMPI_COMM_WORLD_LOCAL_SIZE"},
    {"PMI_RANK", "PMI_SIZE", "MPI_LOCALRANKID", "MPI_LOCALNRANKS"},
    {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_LOCALID", "SLURM_STEP_TASKS_PER_NODE"},
    {"SLURM_PROCID", "SLURM_NTASKS", "SLURM_LOCALID", "SLURM_TASKS_PER_NODE"},
}};

// An environment variable's value, or an empty string if it is not set.
std::string_view variable(const char* name) {
  const char* const value = std::getenv(name);
  return value != nullptr ? value : "";
}

// Slurm gives lists such as "8(x2),7", of which the first is the largest.
std::optional<std::uint64_t> leading_number(const char* name) {
  const std::string_view text = variable(name);
  return whole_number<std::uint64_t>(text.substr(0, text.find_first_of("(,")));
}

// sbatch runs its script once, as task 0 of however many it has room for. Only srun starts tasks.
bool is_slurm_batch_script() {
  return !variable("SLURM_JOB_ID").empty() && variable("SLURM_PROCID") == "0" &&
         variable("SLURM_STEP_ID").empty() && variable("SLURM_STEP_NUM_TASKS").empty();
}

bool applies(const Launcher& launcher) {
  return !(std::string_view(launcher.rank).starts_with("SLURM") && is_slurm_batch_script());
}

// Lightning starts the ranks of a host itself, and does not say how many they are.
std::optional<std::uint64_t> world_if_on_one_host() {
  const std::string_view master = variable("MASTER_ADDR");
  return master == "127.0.0.1" || master == "localhost" ? leading_number("WORLD_SIZE")
                                                        : std::nullopt;
}

}  // namespace

std::optional<Rank> launched_rank() {
  for (const Launcher& launcher : launchers) {
    const std::string_view rank = variable(launcher.rank);
    const std::string_view world = variable(launcher.world);
    if (rank.empty() || world.empty() || !applies(launcher)) continue;
    const auto index = whole_number<std::uint64_t>(rank);
    const auto count = whole_number<std::uint64_t>(world);
    if (index && count && *index < *count) return Rank{*index, *count};
    throw std::invalid_argument(formatted("{} and {}: there is no rank '{}' among '{}'",
                                          launcher.rank, launcher.world, rank, world));
  }
  return std::nullopt;
}

Rank local_rank() {
  for (const Launcher& launcher : launchers) {
    const auto index = leading_number(launcher.local_rank);
    const auto count = leading_number(launcher.local_world);
    if ((!index && !count) || !applies(launcher)) continue;
    return {index.value_or(0),
            std::max<std::uint64_t>(count.or_else(world_if_on_one_host).value_or(1), 1)};
  }
  return {};
}

bool launcher_binds_cores() {
  return variable("LOCAL_RANK").empty() && variable("LOCAL_WORLD_SIZE").empty();
}

}  // namespace penstock::ops
