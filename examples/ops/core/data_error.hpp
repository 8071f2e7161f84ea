// Faults in the data, as opposed to the program. They are the ones that a pipeline can skip.
#pragma once

#include <filesystem>
#include <stdexcept>
#include <string>

namespace penstock::ops {

/// what() is "PATH: CAUSE".
class DataError : public std::runtime_error {
 public:
  DataError(const std::filesystem::path& path, const std::string& cause)
      : std::runtime_error(path.string() + ": " + cause) {}
};

/// A fault's cause alone, thrown by code that sees only a row's bytes. The calling op turns it into
/// a DataError that names the row.
class BadRow : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Returns `read()`, and makes its BadRow a DataError that names the file.
template <class Read>
decltype(auto) naming_file(const std::filesystem::path& path, Read read) {
  try {
    return read();
  } catch (const BadRow& cause) {
    throw DataError(path, cause.what());
  }
}

}  // namespace penstock::ops
