// Labels that stand in files of their own, as WebDataset has them: KEY.cls beside KEY.jpg.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "ops/io/file_names.hpp"
#include "ops/sources/classes.hpp"

namespace penstock::ops {

inline constexpr std::size_t longest_label = 64;

/// From each such file's path to its first longest_label bytes.
using LabelFiles = std::map<std::string, std::string>;

bool is_label_file(std::string_view name) noexcept;

/// The label in a label file's text, or nullopt unless that is one whole number.
std::optional<std::int64_t> label_in(std::string_view text);

/// If any image has a label file, replaces all the labels and returns their classes. Throws a
/// DataError if another image has none, or a label file holds no whole number. Paths are relative
/// to `root`.
std::optional<Classes> read_label_files(const LabelFiles& files, const std::filesystem::path& root,
                                        const FileNames& images, std::span<std::int64_t> labels);

}  // namespace penstock::ops
