// Zip files, through libzip.
#include <sys/stat.h>
#include <zip.h>

#include <algorithm>
#include <climits>
#include <limits>
#include <utility>

#include "ops/io/archive_reader.hpp"

namespace penstock::ops {
namespace {

class ZipReader final : public ArchiveReader {
 public:
  explicit ZipReader(std::filesystem::path path) : path_(std::move(path)) {
    int code = 0;
    zip_.reset(zip_open(path_.c_str(), ZIP_RDONLY, &code));
    if (zip_) return;
    zip_error_t error;
    zip_error_init_with_code(&error, code);
    const std::unique_ptr<zip_error_t, decltype(&zip_error_fini)> owner(&error, zip_error_fini);
    throw unreadable(path_, zip_error_strerror(&error));
  }

  std::optional<Entry> next() override {
    member_.reset();
    if (std::cmp_equal(count_, zip_get_num_entries(zip_.get(), 0))) return std::nullopt;
    if (zip_stat_index(zip_.get(), count_, 0, &facts_) != 0)
      throw unreadable(path_, zip_strerror(zip_.get()));
    ++count_;
    std::string name = facts_.name;
    zip_uint8_t system = 0;
    zip_uint32_t attributes = 0;
    zip_file_get_external_attributes(zip_.get(), facts_.index, 0, &system, &attributes);
    if (system != ZIP_OPSYS_UNIX) std::ranges::replace(name, '\\', '/');

    unread_ = static_cast<std::int64_t>(
        std::min<zip_uint64_t>(facts_.size, std::numeric_limits<std::int64_t>::max()));
    Entry entry{tidy(name), name.ends_with('/'), {}, unread_};
    if (system == ZIP_OPSYS_UNIX && S_ISLNK(attributes >> 16U)) {
      const Tensor target = read(std::min<std::int64_t>(entry.size, PATH_MAX));
      entry.target = tidy(std::filesystem::path(entry.path).parent_path() / target.chars());
    }
    return entry;
  }

  Tensor read(std::int64_t bytes) override {
    if (!member_) member_.reset(zip_fopen_index(zip_.get(), facts_.index, 0));
    if (!member_) throw unreadable(path_ / facts_.name, zip_strerror(zip_.get()));
    Tensor content(DataType::uint8, {bytes});
    const std::span<std::byte> out = content.mutable_bytes();
    unread_ -= bytes;
    // The checksum is checked on reading past the end.
    std::byte beyond{};
    if (zip_fread(member_.get(), out.data(), out.size()) != bytes ||
        (unread_ == 0 && zip_fread(member_.get(), &beyond, 1) != 0)) {
      throw unreadable(path_ / facts_.name,
                       std::string("it is damaged: ") + zip_file_strerror(member_.get()));
    }
    return content;
  }

 private:
  std::filesystem::path path_;
  std::unique_ptr<zip_t, decltype(&zip_discard)> zip_{nullptr, zip_discard};
  zip_uint64_t count_ = 0;  // the entries returned so far

  // The state of the current entry.
  zip_stat_t facts_{};
  std::int64_t unread_ = 0;
  std::unique_ptr<zip_file_t, decltype(&zip_fclose)> member_{nullptr, zip_fclose};
};

}  // namespace

std::unique_ptr<ArchiveReader> open_zip(const std::filesystem::path& path) {
  return std::make_unique<ZipReader>(path);
}

}  // namespace penstock::ops
