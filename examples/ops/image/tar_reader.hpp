// TarReader: the entries of a tar archive, plain or compressed, through libarchive.
//
// Archives that were joined are read as one, and other bytes after the end marker are passed over.
// Names keep their bytes, in any locale. A fault in the archive is a DataError.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>

#include "ops/tensor.hpp"

namespace penstock::ops {

class TarReader {
 public:
  /// Paths are from the archive's top, without "." or "..".
  struct Entry {
    std::string path;
    bool is_folder = false;
    std::optional<std::string> target;  ///< of a hard or symbolic link
    std::int64_t size = 0;
  };

  virtual ~TarReader() = default;

  /// Nothing at the end.
  virtual std::optional<Entry> next() = 0;

  /// The next bytes of that entry, which must have as many.
  virtual Tensor read(std::int64_t bytes) = 0;
};

std::unique_ptr<TarReader> open_tar(const std::filesystem::path& path);

}  // namespace penstock::ops
