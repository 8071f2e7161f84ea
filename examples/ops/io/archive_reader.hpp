// ArchiveReader: the entries of a zip file, or of a tar archive that is plain or compressed.
//
// Tar archives that were joined are read as one, and other bytes after the end marker are passed
// over. Their names keep their bytes, in any locale. A zip file's names are in UTF-8. A fault in
// the archive is a DataError.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>

#include "ops/core/data_error.hpp"
#include "ops/core/tensor.hpp"

namespace penstock::ops {

class ArchiveReader {
 public:
  /// Paths are from the archive's top, without "." or "..".
  struct Entry {
    std::string path;
    bool is_folder = false;
    std::optional<std::string> target;  ///< of a hard or symbolic link
    std::int64_t size = 0;

    /// Where its bytes lie in the archive's file, if the reader seeks and they lie there whole.
    std::optional<std::uint64_t> offset = std::nullopt;
  };

  virtual ~ArchiveReader() = default;

  /// Nothing at the end.
  virtual std::optional<Entry> next() = 0;

  /// The next bytes of that entry, which must have as many.
  virtual Tensor read(std::int64_t bytes) = 0;

 protected:
  static std::string tidy(const std::filesystem::path& path);
  static DataError unreadable(const std::filesystem::path& archive, const std::string& cause);
};

/// What a reader of a plain tar archive does with the bytes that are not asked for.
enum class Unread { stream, seek };

std::unique_ptr<ArchiveReader> open_tar(const std::filesystem::path& path,
                                        Unread unread = Unread::stream);
std::unique_ptr<ArchiveReader> open_zip(const std::filesystem::path& path);

/// Either, as its content says.
std::unique_ptr<ArchiveReader> open_archive(const std::filesystem::path& path);

/// Such as .tar, .tgz and .tar.zst.
bool has_tar_extension(const std::filesystem::path& path);

/// By its content or, so that a damaged one is reported as that, its name.
bool is_archive(const std::filesystem::path& path);

}  // namespace penstock::ops
