#include "ops/io/archive_reader.hpp"

#include <algorithm>
#include <array>

#include "ops/io/files.hpp"

namespace penstock::ops {
namespace {

namespace fs = std::filesystem;

bool starts_as_zip(const fs::path& path) {
  return naming_file(path, [&] {
    const Tensor start = read_file(path.c_str(), 4);
    return start.chars() == "PK\3\4" || start.chars() == "PK\5\6";
  });
}

}  // namespace

std::string ArchiveReader::tidy(const fs::path& path) {
  std::string text = (fs::path("/") / path).lexically_normal().relative_path().string();
  if (text.ends_with('/')) text.pop_back();
  return text;
}

DataError ArchiveReader::unreadable(const fs::path& archive, const std::string& cause) {
  return {archive, "cannot read the archive: " + cause};
}

std::unique_ptr<ArchiveReader> open_archive(const fs::path& path) {
  return starts_as_zip(path) ? open_zip(path) : open_tar(path);
}

bool has_tar_extension(const fs::path& path) {
  constexpr std::array compressors{".gz", ".bz2", ".xz", ".zst", ".zstd", ".lz4"};
  if (path.stem().extension() == ".tar" && std::ranges::contains(compressors, path.extension()))
    return true;
  return path.extension() == ".tar" || path.extension() == ".tgz";
}

bool is_archive(const fs::path& path) {
  if (std::error_code ignored; !fs::is_regular_file(path, ignored)) return false;
  if (has_tar_extension(path) || path.extension() == ".zip") return true;
  try {
    return starts_as_zip(path) || open_tar(path) != nullptr;
  } catch (const std::runtime_error&) {
    return false;
  }
}

}  // namespace penstock::ops
