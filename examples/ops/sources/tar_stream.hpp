// TarStream: the image files of a tar archive, plain or compressed, or of a zip file.
//
// A row is a file's bytes, and its name is its path. A link has no bytes, and its name is its path,
// a NUL and its target's path. Images that only a link makes visible, such as hidden ones, come
// last. A fault in the archive is a DataError.
#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <set>
#include <string>

#include "ops/io/archive_reader.hpp"
#include "ops/sources/label_files.hpp"
#include "ops/sources/stream.hpp"

namespace penstock::ops {

/// What decides an archive's labels, beside the paths of its images.
struct ArchiveListing {
  /// As MessagePack, for a cache.
  std::string text() const;
  static ArchiveListing parse(const std::string& text);

  std::set<std::string> folders;             ///< each ends in a slash
  std::set<std::string> other_files;         ///< those without an extension that are no images
  std::map<std::string, std::string> links;  ///< those not named as images, and their targets
  LabelFiles label_files;
};

class TarStream final : public Stream {
 public:
  /// If `listing` is given, it is complete once the stream has ended.
  explicit TarStream(std::filesystem::path path, ArchiveListing* listing = nullptr);
  TarStream(const TarStream&) = delete;
  TarStream& operator=(const TarStream&) = delete;

  /// Whether a file at this path is left out whatever it holds, unless a link leads to it.
  static bool is_passed_over(const std::string& path);

  bool next(TensorRow& row, std::string& name) override;

 private:
  void note(const ArchiveReader::Entry& entry);
  bool is_link_target(std::string path) const;
  bool take(const ArchiveReader::Entry& entry, TensorRow& row);

  std::filesystem::path path_;
  std::unique_ptr<ArchiveReader> reader_ = open_archive(path_);
  ArchiveListing own_listing_;
  ArchiveListing& listing_;

  // Files and folders that were passed over, but that links lead to. A second pass takes them.
  std::set<std::string> link_targets_;
  bool is_second_pass_ = false;
};

}  // namespace penstock::ops
