// FileList: image files with their labels. A row is a file's bytes, and its label.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ops/io/file_names.hpp"
#include "ops/sources/classes.hpp"
#include "ops/sources/source.hpp"

namespace penstock::ops {

class FileList : public Source {
 public:
  /// The first axis of `labels` has an entry for each path. Throws std::invalid_argument otherwise.
  FileList(const FileNames& paths, Tensor labels, Findings findings = {});

  /// Each of `names` is a class. If `findings` has classes, they choose and label the files.
  /// Otherwise labels follow the names' order.
  static FileList with_classes(const FileNames& paths, std::span<const std::string> names,
                               Findings findings = {});

  std::uint64_t size() const override { return names_.size(); }
  void load(std::uint64_t id, TensorRow& row) const override;
  const Schema& schema() const override { return Schema::labelled_images(); }
  std::string name_of(std::uint64_t id) const override {
    return root_ + std::string(relative_name(id));
  }

  /// The file's path relative to the files' common folder.
  std::string_view relative_name(std::uint64_t id) const { return names_[id]; }

  const Tensor& label_array() const noexcept { return labels_; }

  /// Throws std::invalid_argument unless the labels are int64.
  std::span<const std::int64_t> labels() const { return labels_.values<std::int64_t>(); }

  const Findings& findings() const noexcept { return findings_; }
  const Classes& classes() const noexcept { return findings_.classes; }
  const std::vector<std::string>& notices() const noexcept { return findings_.notices; }

 protected:
  /// `root` is empty, or ends in a slash.
  FileList(std::string root, FileNames names, std::span<const std::int64_t> labels,
           Findings findings);

 private:
  std::string root_;
  FileNames names_;
  Tensor labels_;
  TensorSpec label_{DataType::int64, {}};
  Findings findings_;
};

}  // namespace penstock::ops
