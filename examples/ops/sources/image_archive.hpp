// ImageArchive: a cached TarStream as an image data set. A row is what was cached, and a label.
//
// Its labels are those of an ImageFolder on the unpacked files. Rows keep the archive's order; of
// two with one path, the later counts.
#pragma once

#include <filesystem>
#include <optional>

#include "ops/core/op.hpp"
#include "ops/sources/classes.hpp"
#include "ops/sources/source.hpp"
#include "ops/sources/split.hpp"
#include "ops/sources/tar_stream.hpp"

namespace penstock::ops {

class ImageArchive final : public Source {
 public:
  /// `files` has the stream's rows and names. Throws a DataError if there is no image.
  ImageArchive(std::filesystem::path path, Shared<Source> files, const Classes& classes = {},
               std::optional<Split> split = std::nullopt, const ArchiveListing& listing = {});

  std::uint64_t size() const override { return members_.size(); }
  std::string name_of(std::uint64_t id) const override;
  void load(std::uint64_t id, TensorRow& row) const override;
  const Schema& schema() const override { return Schema::labelled_images(); }
  void load_ready(std::span<TensorRow> rows, const std::stop_token& stop) const override;
  std::size_t best_run() const override { return files_->best_run(); }

  const Findings& findings() const noexcept { return findings_; }
  const Classes& classes() const noexcept { return findings_.classes; }

  /// The folder of the split that was taken, if there are splits.
  const std::string& split_folder() const noexcept { return split_folder_; }

 private:
  struct Member {
    std::uint64_t file, content;  // row ids in files_; they differ for a link
    std::int64_t label;
  };

  std::filesystem::path path_;
  Shared<Source> files_;
  std::vector<Member> members_;
  Findings findings_;
  std::string split_folder_;
};

}  // namespace penstock::ops
