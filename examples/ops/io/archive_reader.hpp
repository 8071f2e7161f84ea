// ArchiveReader: the entries of a zip file, or of a tar archive that is plain or compressed.
//
// Concatenated tar archives are read as one, and other bytes after the end marker are ignored.
// Names in a tar archive keep their bytes, in any locale. A zip file's names are in UTF-8. A fault
// in the archive is a DataError.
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

  /// The next entry, or nullopt at the end.
  virtual std::optional<Entry> next() = 0;

  /// Reads the next bytes of the current entry, which must have that many left.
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

/// Opens a zip file or a tar archive, chosen by its content.
std::unique_ptr<ArchiveReader> open_archive(const std::filesystem::path& path);

/// Whether the name ends in a tar extension, such as .tar, .tgz or .tar.zst.
bool has_tar_extension(const std::filesystem::path& path);

/// Judges by the name as well as the content, so that a damaged archive is reported as one.
bool is_archive(const std::filesystem::path& path);

}  // namespace penstock::ops
