// A CSV file that lists image files and their labels, as a FileList.
//
// Separator   A comma, semicolon, tab, bar or space: the one that sets image files apart.
// Header      The row above the first that names an image file. Rows above that are a title.
// Columns     The file's is the one that names images. The label's is the only other one, or the
//             one called label, class, category or target. One called split gives each row's split.
// Paths       From the CSV file's folder, unless they are absolute.
// Labels      Whole numbers are int64, and other numbers float32. Any others are names of classes,
//             labelled in their order. Without a column for them, all are 0.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "ops/sources/file_list.hpp"
#include "ops/sources/split.hpp"

namespace penstock::ops {

struct CsvOptions {
  std::optional<Split> split = std::nullopt;
  Classes classes = {};  ///< only these, with these labels

  /// Columns' names in the header, where the rules do not decide.
  std::optional<std::string> file_column = std::nullopt;
  std::optional<std::string> label_column = std::nullopt;
};

/// Whether the path ends in .csv, .tsv or .txt.
bool has_csv_extension(const std::filesystem::path& path);

/// What is wrong or ambiguous is a DataError that names the line.
FileList read_csv_list(const std::filesystem::path& path, const CsvOptions& options = {});

}  // namespace penstock::ops
