// Tar archives, through libarchive.
#include <archive.h>
#include <archive_entry.h>

#include <algorithm>
#include <clocale>
#include <exception>
#include <new>
#include <numeric>
#include <span>
#include <type_traits>
#include <utility>
#include <vector>

#include "ops/core/text.hpp"
#include "ops/io/archive_reader.hpp"
#include "ops/io/files.hpp"
#include "ops/io/gzip_file.hpp"

namespace penstock::ops {
namespace {

namespace fs = std::filesystem;

using Archive = std::unique_ptr<archive, decltype(&archive_read_free)>;

constexpr std::size_t record_size = 512;

// A header holds the sum of its bytes, in octal, with that field counted as spaces.
bool is_tar_header(std::span<const std::byte> record) {
  constexpr std::size_t field = 148, field_size = 8;
  if (record.size() < record_size) return false;
  const std::string_view text(reinterpret_cast<const char*>(record.data()), record_size);
  const auto sum = [](std::string_view bytes) {
    return std::accumulate(bytes.begin(), bytes.end(), std::size_t{0},
                           [](std::size_t total, unsigned char byte) { return total + byte; });
  };
  std::string digits(text.substr(field, field_size));
  std::erase_if(digits, [](char digit) { return digit == ' ' || digit == '\0'; });
  return whole_number<std::size_t>(digits, 8) ==
         sum(text) - sum(text.substr(field, field_size)) + field_size * ' ';
}

// In a UTF-8 locale, libarchive composes the accents of a name, which then sorts differently.
class InCLocale {
 public:
  explicit InCLocale(locale_t plain) noexcept : before_(::uselocale(plain)) {}
  InCLocale(const InCLocale&) = delete;
  InCLocale& operator=(const InCLocale&) = delete;
  ~InCLocale() { ::uselocale(before_); }

 private:
  locale_t before_;
};

// One libarchive reader decompresses the file into block_, and another parses that, so that the
// bytes after an end marker can be inspected. A TarReader that seeks needs only the parser.
class TarReader final : public ArchiveReader {
 public:
  TarReader(fs::path path, Unread unread) : path_(std::move(path)) {
    if (!c_locale_) throw std::bad_alloc();
    if (unread == Unread::seek) {
      plain_size_ = open_regular(path_.c_str(), plain_);
      const auto start = read_part(plain_.number, 0, record_size);
      seeks_ = start && is_tar_header(start->bytes());
    }
    if (!seeks_) start_unpacking();
    start_archive();
  }

  std::optional<Entry> next() override {
    const InCLocale plain(c_locale_.get());
    archive_entry* header = nullptr;
    int code = ARCHIVE_OK;
    while ((code = archive_read_next_header(tar_.get(), &header)) == ARCHIVE_EOF) {
      if (!find_next_archive()) return std::nullopt;
      start_archive();
    }
    // libarchive warns of a name that the locale cannot encode, and then gives its raw bytes.
    if ((code != ARCHIVE_OK && code != ARCHIVE_WARN) || archive_entry_pathname(header) == nullptr)
      fail(tar_);
    Entry entry{tidy(archive_entry_pathname(header)),
                archive_entry_filetype(header) == AE_IFDIR,
                {},
                archive_entry_size(header)};
    if (const char* const hard = archive_entry_hardlink(header)) {
      entry.target = tidy(hard);
    } else if (const char* const soft = archive_entry_symlink(header)) {
      entry.target = tidy(fs::path(entry.path).parent_path() / soft);
    } else if (seeks_ && archive_entry_sparse_count(header) == 0) {
      const auto parsed = static_cast<std::uint64_t>(archive_filter_bytes(tar_.get(), 0));
      entry.offset = plain_offset_ - total_given_ + parsed;
    }
    return entry;
  }

  Tensor read(std::int64_t bytes) override {
    Tensor content(DataType::uint8, {bytes});
    if (archive_read_data(tar_.get(), content.mutable_bytes().data(), content.bytes().size()) !=
        bytes)
      fail(tar_);
    return content;
  }

 private:
  using Bytes = std::span<const std::byte>;

  static Archive new_archive() {
    Archive made(archive_read_new(), archive_read_free);
    if (!made) throw std::bad_alloc();
    return made;
  }

  // libarchive's callback for more bytes. It must not throw.
  template <Bytes (TarReader::*more)()>
  static la_ssize_t feed(archive* /*asking*/, void* reader, const void** block) {
    auto& self = *static_cast<TarReader*>(reader);
    try {
      const Bytes bytes = (self.*more)();
      *block = bytes.data();
      return std::ssize(bytes);
    } catch (...) {
      self.read_error_ = std::current_exception();
      return ARCHIVE_FATAL;
    }
  }

  Bytes read_packed() { return std::span(packed_).first(file_.read(packed_)); }

  // Blocks are whole records, so the parser never holds part of an earlier one.
  Bytes read_unpacked() {
    if (unread_.empty() && seeks_) {
      constexpr std::uint64_t for_a_few_headers = 8 * record_size;
      const auto block =
          std::span(block_).first(std::min(for_a_few_headers, plain_size_ - plain_offset_));
      read_exactly(plain_.number, plain_offset_, block);
      plain_offset_ += block.size();
      unread_ = block;
    } else if (unread_.empty()) {
      const la_ssize_t count = archive_read_data(unpacker_.get(), block_.data(), block_.size());
      if (count < 0) fail(unpacker_);
      unread_ = std::span(block_).first(static_cast<std::size_t>(count));
    }
    given_ = std::exchange(unread_, {});
    total_given_ += given_.size();
    return given_;
  }

  // libarchive's callback for passing over bytes beyond those that it was given.
  static la_int64_t skip(archive* /*asking*/, void* reader, la_int64_t wanted) {
    auto& self = *static_cast<TarReader*>(reader);
    const std::uint64_t count =
        std::min(static_cast<std::uint64_t>(wanted), self.plain_size_ - self.plain_offset_);
    self.plain_offset_ += count;
    self.total_given_ += count;
    self.given_ = {};
    return static_cast<la_int64_t>(count);
  }

  void start_unpacking() {
    for (const auto support : {archive_read_support_format_raw, archive_read_support_format_empty,
                               archive_read_support_filter_bzip2, archive_read_support_filter_xz,
                               archive_read_support_filter_zstd, archive_read_support_filter_lz4}) {
      support(unpacker_.get());
    }
    archive_entry* whole = nullptr;
    if (archive_read_open(unpacker_.get(), this, nullptr, feed<&TarReader::read_packed>, nullptr) !=
            ARCHIVE_OK ||
        archive_read_next_header(unpacker_.get(), &whole) != ARCHIVE_OK)
      fail(unpacker_);
  }

  void start_archive() {
    tar_ = new_archive();
    total_given_ = 0;
    archive_read_support_format_tar(tar_.get());
    if (seeks_) archive_read_set_skip_callback(tar_.get(), skip);
    if (archive_read_open(tar_.get(), this, nullptr, feed<&TarReader::read_unpacked>, nullptr) !=
        ARCHIVE_OK)
      fail(tar_);
  }

  // Reads on from an end marker, to a header or to the end of the file and its checksum.
  bool find_next_archive() {
    if (read_error_) fail(tar_);
    const la_int64_t parsed = archive_filter_bytes(tar_.get(), 0);
    if (parsed == archive_read_header_position(tar_.get()))
      refuse("it has no end marker, so it was cut short or never closed");
    bool is_padding = true;
    Bytes rest =
        given_.last(std::min(total_given_ - static_cast<std::size_t>(parsed), given_.size()));
    while (!rest.empty() || !(rest = read_unpacked()).empty()) {
      if (is_tar_header(rest)) {
        if (!is_padding)
          refuse("it is damaged: there are entries beyond an end marker and other bytes");
        unread_ = rest;
        return true;
      }
      const Bytes record = rest.first(std::min(rest.size(), record_size));
      is_padding = is_padding && std::ranges::count(record, std::byte{}) == std::ssize(record);
      rest = rest.subspan(record.size());
    }
    return false;
  }

  [[noreturn]] void fail(const Archive& which) const {
    if (read_error_) std::rethrow_exception(read_error_);
    const char* const cause = archive_error_string(which.get());
    refuse(cause != nullptr ? cause : "it is damaged");
  }

  [[noreturn]] void refuse(const std::string& cause) const { throw unreadable(path_, cause); }

  fs::path path_;
  GzipFile file_{path_};  // libarchive's own gzip reader ignores the checksum
  std::unique_ptr<std::remove_pointer_t<locale_t>, decltype(&freelocale)> c_locale_{
      ::newlocale(LC_ALL_MASK, "C", nullptr), freelocale};
  Descriptor plain_;  // the same file, for a reader that seeks
  std::uint64_t plain_size_ = 0;
  std::uint64_t plain_offset_ = 0;
  bool seeks_ = false;
  std::exception_ptr read_error_;
  std::vector<std::byte> packed_ = std::vector<std::byte>(512 * record_size);
  std::vector<std::byte> block_ = std::vector<std::byte>(256 * record_size);
  Bytes given_;   // what the parser was last given of block_
  Bytes unread_;  // what the parser is to be given next
  std::size_t total_given_ = 0;
  Archive unpacker_ = new_archive();
  Archive tar_{nullptr, archive_read_free};
};

}  // namespace

std::unique_ptr<ArchiveReader> open_tar(const fs::path& path, Unread unread) {
  return std::make_unique<TarReader>(path, unread);
}

}  // namespace penstock::ops
