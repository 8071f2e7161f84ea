#include "ops/sources/tar_stream.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <utility>

#include "ops/core/data_error.hpp"
#include "ops/image/formats.hpp"
#include "ops/io/files.hpp"

namespace penstock::ops {
namespace {

namespace fs = std::filesystem;

}  // namespace

std::string ArchiveListing::text() const {
  std::string packed;
  nlohmann::json::to_msgpack(nlohmann::json::array({folders, other_files, links, label_files}),
                             packed);
  return packed;
}

ArchiveListing ArchiveListing::parse(const std::string& text) {
  const auto parts = nlohmann::json::from_msgpack(text);
  return {parts.at(0), parts.at(1), parts.at(2), parts.at(3)};
}

TarStream::TarStream(fs::path path, ArchiveListing* listing)
    : path_(std::move(path)), listing_(listing != nullptr ? *listing : own_listing_) {}

bool TarStream::is_passed_over(const std::string& path) {
  return judge_name(path) == NameSays::no_image || is_hidden(path);
}

bool TarStream::next(TensorRow& row, std::string& name) {
  for (;;) {
    const std::optional<ArchiveReader::Entry> entry = reader_->next();
    if (!entry) {
      if (is_second_pass_ || link_targets_.empty()) return false;
      is_second_pass_ = true;
      reader_ = open_archive(path_);
      continue;
    }
    if (!is_second_pass_) note(*entry);
    if (entry->is_folder || is_passed_over(entry->path) != is_second_pass_) continue;
    if (is_second_pass_ && !is_link_target(entry->path)) continue;
    if (!take(*entry, row)) continue;
    name = entry->target ? entry->path + '\0' + *entry->target : entry->path;
    return true;
  }
}

void TarStream::note(const ArchiveReader::Entry& entry) {
  const std::string& path = entry.path;
  listing_.folders.insert(entry.is_folder ? path + '/' : path.substr(0, path.rfind('/') + 1));
  if (entry.is_folder || (!entry.target && !is_label_file(path))) return;
  if (!entry.target) {
    const Tensor text = reader_->read(std::min<std::int64_t>(entry.size, longest_label));
    listing_.label_files[path] = text.chars();
    return;
  }
  const bool is_image = judge_name(path) == NameSays::image;
  if (!is_image) listing_.links[path] = *entry.target;
  if (!is_passed_over(path) &&
      (is_image ? is_passed_over(*entry.target) : is_hidden(*entry.target)))
    link_targets_.insert(*entry.target);
}

bool TarStream::is_link_target(std::string path) const {
  while (!link_targets_.contains(path)) {
    if (!path.contains('/')) return false;
    path.resize(path.rfind('/'));
  }
  return true;
}

// Reads the entry into `row`. Returns false if it turns out not to be an image.
bool TarStream::take(const ArchiveReader::Entry& entry, TensorRow& row) {
  if (entry.target) {
    row.emplace_back(DataType::uint8, Shape{0});
    return true;
  }
  const bool is_named_as_image = judge_name(entry.path) == NameSays::image;
  if (std::cmp_less_equal(entry.size, largest_file)) {
    Tensor file = reader_->read(entry.size);
    if (is_named_as_image || image_format(file.bytes()) != nullptr) {
      row.push_back(std::move(file));
      return true;
    }
  } else if (is_named_as_image) {
    throw DataError(path_ / entry.path, "the file is larger than the limit of 1 GiB");
  }
  listing_.other_files.insert(entry.path);
  return false;
}

}  // namespace penstock::ops
