#include "ops/sources/file_list.hpp"

#include <algorithm>
#include <stdexcept>

#include "ops/io/files.hpp"

namespace penstock::ops {
namespace {

std::string_view common_folder(const FileNames& paths) {
  std::string_view common = paths.size() == 0 ? "" : paths[0];
  for (std::size_t i = 0; i < paths.size(); ++i)
    common = {common.begin(), std::ranges::mismatch(common, paths[i]).in1};
  return common.substr(0, common.rfind('/') + 1);
}

}  // namespace

FileList::FileList(const FileNames& paths, Tensor labels, Findings findings)
    : root_(common_folder(paths)), labels_(std::move(labels)), findings_(std::move(findings)) {
  const Shape& shape = labels_.shape();
  if (shape.rank() == 0 || std::cmp_not_equal(shape[0], paths.size())) {
    throw std::invalid_argument(formatted("there are {} files, but the labels are {}", paths.size(),
                                          to_string(labels_.spec())));
  }
  for (std::size_t i = 0; i < paths.size(); ++i) names_.add(paths[i].substr(root_.size()));
  label_ = {labels_.type(), Shape(shape.sizes().subspan(1))};
  if (findings_.classes.empty() && label_ == TensorSpec{DataType::int64, {}})
    findings_.classes = numbered_classes(this->labels());
}

FileList::FileList(std::string root, FileNames names, std::span<const std::int64_t> labels,
                   Findings findings)
    : root_(std::move(root)),
      names_(std::move(names)),
      labels_(Tensor::of(labels)),
      findings_(std::move(findings)) {}

FileList FileList::with_classes(const FileNames& paths, std::span<const std::string> names,
                                Findings findings) {
  if (paths.size() != names.size()) {
    throw std::invalid_argument(
        formatted("there are {} files, but {} labels", paths.size(), names.size()));
  }
  Classes& classes = findings.classes;
  if (classes.empty()) {
    for (const std::string& name : names) classes.try_emplace(name);
    for (std::int64_t next = 0; auto& [name, label] : classes) label = next++;
  }
  FileNames chosen;
  std::vector<std::int64_t> labels;
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (!classes.contains(names[i])) continue;
    chosen.add(paths[i]);
    labels.push_back(classes.at(names[i]));
  }
  if (labels.empty() && !names.empty())
    throw std::invalid_argument("no file has one of those classes");
  return {chosen, Tensor::of<std::int64_t>(labels), std::move(findings)};
}

void FileList::load(std::uint64_t id, TensorRow& row) const {
  row.push_back(read_file(name_of(id).c_str()));
  row.emplace_back(label_, labels_.bytes().data() + id * label_.bytes());
}

}  // namespace penstock::ops
