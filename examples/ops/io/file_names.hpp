// File names: a compact list of them, tests for hidden and cache folders, and glob patterns.
#pragma once

#include <cstddef>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace penstock::ops {

/// Names, one after another in one string.
class FileNames {
 public:
  void add(std::string_view name) {
    letters_ += name;
    starts_.push_back(letters_.size());
  }

  std::size_t size() const noexcept { return starts_.size() - 1; }

  /// Throws std::out_of_range past the end.
  std::string_view operator[](std::size_t index) const {
    const std::size_t end = starts_.at(index + 1);
    return std::string_view(letters_).substr(starts_[index], end - starts_[index]);
  }

 private:
  std::string letters_;
  std::vector<std::size_t> starts_{0};
};

/// What follows a path's last slash.
inline std::string_view base_name(std::string_view path) noexcept {
  return path.substr(path.rfind('/') + 1);
}

/// Whether a part of the path starts with a dot, or is a folder that systems add to users' own.
bool is_hidden(std::string_view path) noexcept;

inline constexpr std::string_view cache_label_prefix = "penstock-v1-";
inline constexpr std::string_view stamps_label = "penstock-stamps";

/// An empty folder that marks the one around it as a place for caches.
inline constexpr std::string_view cache_marker = "penstock-cache";

/// Whether Penstock gives this name to folders of its own.
bool is_cache_folder(std::string_view name) noexcept;

/// Whether the path contains *, ?, [ or {.
bool is_pattern(const std::filesystem::path& path) noexcept;

/// The files that a shell would list for the pattern, with ranges such as {000..127}. Throws a
/// DataError if there is none, or if a file in a range is missing.
std::vector<std::filesystem::path> files_matching(const std::string& pattern);

}  // namespace penstock::ops
