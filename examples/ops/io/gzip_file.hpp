// GzipFile: a regular file, read in order, and unpacked if its content is gzip data.
//
// The checksum is checked on reading past the end. Every fault is a DataError.
#pragma once

#include <cstddef>
#include <filesystem>
#include <memory>
#include <span>

struct gzFile_s;

namespace penstock::ops {

class GzipFile {
 public:
  explicit GzipFile(std::filesystem::path path);

  /// Fills `out` unless the file ends, and says how many bytes that was.
  std::size_t read(std::span<std::byte> out);

  bool is_packed() const noexcept;

 private:
  std::filesystem::path path_;
  std::unique_ptr<gzFile_s, int (*)(gzFile_s*)> file_;
};

}  // namespace penstock::ops
