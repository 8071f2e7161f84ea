// ImageArchive: a cached TarStream as an image data set. A row is what was cached, and a label.
//
// Its labels are those of an ImageFolder on the unpacked files. Rows keep the archive's order; of
// two with one path, the later counts.
#pragma once

#include <filesystem>
#include <optional>

#include "ops/image/classes.hpp"
#include "ops/image/tar_stream.hpp"
#include "ops/op.hpp"
#include "ops/source.hpp"
#include "ops/split.hpp"

namespace penstock::ops {

class ImageArchive final : public Source {
 public:
  /// `files` has the stream's rows and names. Throws a DataError if there is no image.
  ImageArchive(std::filesystem::path path, Shared<Source> files, const Classes& classes = {},
               std::optional<Split> split = std::nullopt, const ArchiveListing& listing = {});

  std::uint64_t size() const override { return members_.size(); }
  std::string name_of(std::uint64_t id) const override;
  void load(std::uint64_t id, TensorRow& row) const override;
  void load_ready(std::span<TensorRow> rows) const override;
  std::size_t best_run() const override { return files_->best_run(); }

  const Classes& classes() const noexcept { return classes_; }
  const std::vector<std::string>& notices() const noexcept { return notices_; }

  /// The folder of the split that was taken, if there are splits.
  const std::string& split_folder() const noexcept { return split_folder_; }

 private:
  struct Member {
    std::uint64_t file, content;  // they differ for a link
    std::int64_t label;
  };

  std::filesystem::path path_;
  Shared<Source> files_;
  Classes classes_;
  std::vector<Member> members_;
  std::vector<std::string> notices_;
  std::string split_folder_;
};

}  // namespace penstock::ops
