// The records of a CSV file, through Boost.Spirit.
//
// Fields may be quoted as RFC 4180 has it, and lose the blanks around them. Lines may end in any
// way. The text is UTF-8 or, with a byte order mark that says so, UTF-16.
#pragma once

#include <cstddef>
#include <filesystem>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace penstock::ops {

struct CsvRecord {
  std::size_t line = 1;  ///< the line on which the record starts
  std::vector<std::string> fields;
};

/// A file's text in UTF-8, without its byte order mark. Throws a DataError.
std::string read_text(const std::filesystem::path& path);

/// Calls `take` for each record with a non-empty field, until it returns false. With a space as the
/// separator, consecutive spaces count as one.
void parse_csv(std::string_view text, char separator,
               const std::function<bool(const CsvRecord&)>& take);

}  // namespace penstock::ops
