#include "ops/image/tar_stream.hpp"

#include <archive.h>
#include <archive_entry.h>

#include <algorithm>
#include <new>
#include <utility>

#include "ops/data_error.hpp"
#include "ops/files.hpp"
#include "ops/image/formats.hpp"

namespace penstock::ops {
namespace {

namespace fs = std::filesystem;

std::string tidy(const fs::path& path) {
  return (fs::path("/") / path).lexically_normal().relative_path().string();
}

bool is_hidden_path(const fs::path& path) {
  return std::any_of(path.begin(), path.end(),
                     [](const fs::path& part) { return is_hidden(part.string()); });
}

}  // namespace

TarStream::TarStream(fs::path path)
    : path_(std::move(path)),
      block_(std::size_t{1} << 18U),
      archive_(archive_read_new(), archive_read_free) {
  if (!archive_) throw std::bad_alloc();
  for (const auto support : {archive_read_support_format_tar, archive_read_support_filter_bzip2,
                             archive_read_support_filter_xz, archive_read_support_filter_zstd,
                             archive_read_support_filter_lz4}) {
    support(archive_.get());
  }
  archive_read_set_options(archive_.get(), "tar:read_concatenated_archives");
  const auto read = [](archive*, void* stream, const void** block) -> la_ssize_t {
    TarStream& self = *static_cast<TarStream*>(stream);
    try {
      *block = self.block_.data();
      return static_cast<la_ssize_t>(self.file_.read(self.block_));
    } catch (...) {
      self.read_error_ = std::current_exception();
      return ARCHIVE_FATAL;
    }
  };
  if (archive_read_open(archive_.get(), this, nullptr, read, nullptr) != ARCHIVE_OK) fail();
}

bool TarStream::is_archive(const fs::path& path) {
  if (std::error_code ignored; !fs::is_regular_file(path, ignored)) return false;
  try {
    const TarStream probe(path);
    return true;
  } catch (const DataError&) {
    return is_named_as_one(path);
  }
}

void TarStream::fail() const {
  if (read_error_) std::rethrow_exception(read_error_);
  const char* const cause = archive_error_string(archive_.get());
  throw DataError(path_, std::string("cannot read the archive: ") +
                             (cause != nullptr ? cause : "it is damaged"));
}

bool TarStream::next(TensorRow& row, std::string& name) {
  for (;;) {
    archive_entry* entry = nullptr;
    const int code = archive_read_next_header(archive_.get(), &entry);
    if (code == ARCHIVE_EOF) {
      if (read_error_) fail();
      if (archive_filter_bytes(archive_.get(), 0) != archive_read_header_position(archive_.get()))
        return false;
      throw DataError(
          path_,
          "cannot read the archive: it has no end marker, so it was cut short or never closed");
    }
    // It warns of a name that the locale cannot spell, and then gives its bytes.
    if ((code != ARCHIVE_OK && code != ARCHIVE_WARN) || archive_entry_pathname(entry) == nullptr)
      fail();
    name = tidy(archive_entry_pathname(entry));
    const NameSays verdict = judge_name(fs::path(name).filename().string());
    if (archive_entry_filetype(entry) == AE_IFDIR || verdict == NameSays::no_image ||
        is_hidden_path(name))
      continue;

    const char* const hard = archive_entry_hardlink(entry);
    const char* const soft = archive_entry_symlink(entry);
    if (hard != nullptr || soft != nullptr) {
      name += '\0' + tidy(hard != nullptr ? fs::path(hard) : fs::path(name).parent_path() / soft);
      row.emplace_back(DataType::uint8, Shape{0});
      return true;
    }
    const std::int64_t size = archive_entry_size(entry);
    if (verdict == NameSays::nothing && std::cmp_greater(size, largest_file)) continue;
    Tensor file = content(size, name);
    if (verdict == NameSays::nothing && image_format(file.bytes()).empty()) continue;
    row.push_back(std::move(file));
    return true;
  }
}

Tensor TarStream::content(std::int64_t size, const std::string& name) {
  if (std::cmp_greater(size, largest_file))
    throw DataError(path_ / name, "the file is larger than the limit of 1 GiB");
  Tensor file(DataType::uint8, {size});
  if (archive_read_data(archive_.get(), file.mutable_bytes().data(), file.bytes().size()) != size)
    fail();
  return file;
}

}  // namespace penstock::ops
