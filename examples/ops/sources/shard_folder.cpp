#include "ops/sources/shard_folder.hpp"

#include <algorithm>
#include <ranges>
#include <string>

#include "ops/io/archive_reader.hpp"
#include "ops/io/file_names.hpp"

namespace penstock::ops {
namespace {

// A shard's split, from the first word in its name that names one.
std::optional<Split> split_of_shard(const std::filesystem::path& shard) {
  std::string name = shard.filename().string();
  std::ranges::replace_if(name, [](char letter) { return letter == '_' || letter == '.'; }, '-');
  for (const auto word : std::views::split(name, '-')) {
    if (const std::optional<Split> named = split_named(std::string_view(word))) return named;
  }
  return std::nullopt;
}

}  // namespace

std::vector<std::filesystem::path> shards_in(const std::filesystem::path& folder,
                                             std::optional<Split> split) {
  namespace fs = std::filesystem;
  const Split wanted = split.value_or(Split::train);
  std::vector<fs::path> shards;
  std::vector<fs::path> split_folders;
  std::error_code ignored;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, ignored)) {
    const std::string name = entry.path().filename().string();
    if (entry.is_directory(ignored)) {
      if (split_named(name) == wanted) split_folders.push_back(entry.path());
    } else if (has_tar_extension(name) && !is_hidden(name)) {
      shards.push_back(entry.path());
    }
  }
  if (split_folders.size() == 1 && shards.empty()) return shards_in(split_folders[0], {});

  const auto is_odd = [&](const fs::path& shard) {
    return split_of_shard(shard) != split_of_shard(shards[0]);
  };
  if (split || std::ranges::any_of(shards, is_odd)) {
    std::erase_if(shards, [&](const fs::path& shard) {
      return split_of_shard(shard).value_or(Split::train) != wanted;
    });
  }
  std::ranges::sort(shards);
  return shards;
}

}  // namespace penstock::ops
