// penstock-feed's command line.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "ops/loader/loader.hpp"

namespace penstock::feed {

struct Options {
  ops::LoaderOptions loader;
  ops::DeviceName device;
  std::optional<std::uint64_t> stop_after;
  std::optional<std::string> state, trace, preview, remove_cache;
  bool files_are_per_rank = false;  ///< the state, trace and preview file names include the rank
  bool list_caches = false;
  bool digest = false;
  bool json = false;
  bool report = false;
  std::vector<std::string> notices;
};

/// Returns nullopt after printing the help or the version. Throws on a bad command line.
std::optional<Options> parse_options(int argc, const char* const* argv);

}  // namespace penstock::feed
