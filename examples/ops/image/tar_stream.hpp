// TarStream: the image files of a tar archive, plain or compressed, through libarchive.
//
// A row is a file's bytes, and its name is its path. A link has no bytes, and its name is its path,
// a NUL and its target's path. A fault in the archive is a DataError.
#pragma once

#include <exception>
#include <filesystem>
#include <memory>
#include <vector>

#include "ops/gzip_file.hpp"
#include "ops/stream.hpp"

struct archive;

namespace penstock::ops {

class TarStream final : public Stream {
 public:
  explicit TarStream(std::filesystem::path path);
  TarStream(const TarStream&) = delete;
  TarStream& operator=(const TarStream&) = delete;

  /// By its content or, so that a damaged one is reported as that, its name.
  static bool is_archive(const std::filesystem::path& path);

  bool next(TensorRow& row, std::string& name) override;

 private:
  static bool is_named_as_one(const std::filesystem::path& path) {
    return path.extension() == ".tar" || path.extension() == ".tgz" ||
           path.stem().extension() == ".tar";
  }

  Tensor content(std::int64_t size, const std::string& name);
  [[noreturn]] void fail() const;

  std::filesystem::path path_;
  GzipFile file_{path_};  // libarchive's own gzip reader ignores the checksum
  std::vector<std::byte> block_;
  std::exception_ptr read_error_;
  std::unique_ptr<archive, int (*)(archive*)> archive_;
};

}  // namespace penstock::ops
