#include "ops/io/file_names.hpp"

#include <glob.h>

#include <algorithm>
#include <array>
#include <memory>
#include <ranges>
#include <span>

#include "ops/core/data_error.hpp"
#include "ops/core/text.hpp"

namespace penstock::ops {

bool is_hidden(std::string_view path) noexcept {
  constexpr std::array<std::string_view, 5> added{"__MACOSX", "@eaDir", "$RECYCLE.BIN",
                                                  "lost+found", "System Volume Information"};
  return std::ranges::any_of(std::views::split(path, '/'), [&](auto part) {
    const std::string_view name(part);
    return name.starts_with('.') || std::ranges::contains(added, name);
  });
}

bool is_cache_folder(std::string_view name) noexcept {
  return name.starts_with(cache_label_prefix) || name == stamps_label || name == cache_marker;
}

bool is_pattern(const std::filesystem::path& path) noexcept {
  return path.native().find_first_of("*?[{") != std::string::npos;
}

std::vector<std::filesystem::path> files_matching(const std::string& pattern) {
  std::vector<std::filesystem::path> files;
  // glob() knows {a,b}, but no ranges.
  for (std::size_t open = pattern.find('{'); open != std::string::npos;
       open = pattern.find('{', open + 1)) {
    const std::size_t dots = pattern.find("..", open);
    const std::size_t close = pattern.find('}', open);
    if (dots > close || close == std::string::npos) continue;
    const std::size_t digits = dots - open - 1;
    const auto first = whole_number<std::uint32_t>(pattern.substr(open + 1, digits));
    const auto last = whole_number<std::uint32_t>(pattern.substr(dots + 2, close - dots - 2));
    if (!first || !last || *first > *last) continue;
    for (std::uint64_t number = *first; number <= *last; ++number) {
      files.append_range(files_matching(formatted("{}{:0{}}{}", pattern.substr(0, open), number,
                                                  digits, pattern.substr(close + 1))));
    }
    return files;
  }

  glob_t found{};
  const std::unique_ptr<glob_t, decltype(&globfree)> owner(&found, globfree);
  if (::glob(pattern.c_str(), GLOB_BRACE | GLOB_NOSORT, nullptr, &found) != 0)
    throw DataError(pattern, "no file matches it");
  files.assign_range(std::span(found.gl_pathv, found.gl_pathc));
  std::ranges::sort(files);  // glob() would sort by the locale
  return files;
}

}  // namespace penstock::ops
