#include "ops/sources/image_archive.hpp"

#include <algorithm>
#include <ranges>
#include <set>

#include "ops/image/formats.hpp"
#include "ops/sources/layout.hpp"

namespace penstock::ops {
namespace {

// No store has a row with this number, which is far from those that caches keep for themselves.
constexpr std::uint64_t nowhere = std::uint64_t{1} << 63U;

using Files = std::map<std::string, std::uint64_t>;

std::string path_in(const std::string& name) { return name.substr(0, name.find('\0')); }

std::uint64_t follow_links(const Source& source, const Files& files, std::uint64_t file) {
  for (int hops = 0; hops < 40; ++hops) {
    const std::string name = source.name_of(file);
    if (!name.contains('\0')) return file;
    const auto target = files.find(name.substr(name.find('\0') + 1));
    if (target == files.end()) break;
    file = target->second;
  }
  return nowhere;
}

// The entries of a map whose paths begin with `prefix`.
template <class Map>
auto under(const Map& paths, const std::string& prefix) {
  return std::ranges::subrange(paths.lower_bound(prefix), paths.end()) |
         std::views::take_while(
             [prefix](const auto& entry) { return entry.first.starts_with(prefix); });
}

// The archive as it would be unpacked.
class ArchiveTree final : public FolderTree {
 public:
  struct Image {
    std::uint64_t file, content;
    bool is_through_link = false;  // reached through a link to a folder
  };

  ArchiveTree(std::filesystem::path path, const Source& source, const ArchiveListing& listing)
      : path_(std::move(path)), source_(source), has_dot_(listing.folders.contains("/")) {
    Files files;
    for (std::uint64_t file = 0; file < source.size(); ++file)
      files[path_in(source.name_of(file))] = file;
    const auto add_image = [&](const std::string& name, std::uint64_t file, bool is_through_link) {
      const std::uint64_t content = follow_links(source, files, file);
      const bool is_named_as_one = judge_name(name) == NameSays::image;
      if (TarStream::is_passed_over(name) || (content == nowhere && !is_named_as_one)) return;
      images[name] = {file, content, is_through_link};
      add_folder(name.substr(0, name.rfind('/') + 1)).an_image = base_name(name);
    };
    add_folder("");
    for (const std::string& folder : listing.folders) add_folder(folder);
    for (const auto& [name, file] : files) add_image(name, file, /*is_through_link=*/false);

    label_files_ = listing.label_files;
    for (const auto& [name, target] : listing.links) {
      if (const auto label = listing.label_files.find(target); label != listing.label_files.end())
        label_files_[name] = label->second;
      if (target.empty() || name.starts_with(target + '/')) continue;  // a link to its own ancestor
      if (folders_.contains(target + '/')) {
        add_folder(name + '/');
        for (const auto& [inner, file] : under(files, target + '/'))
          add_image(name + inner.substr(target.size()), file, /*is_through_link=*/true);
      } else if (!files.contains(target) && !listing.other_files.contains(target) &&
                 !TarStream::is_passed_over(name) && !TarStream::is_passed_over(target)) {
        broken_links.push_back(name);
      }
    }
  }

  Contents contents(const std::string& folder, Extent /*extent*/) const override {
    return folders_.at(folder);
  }
  std::filesystem::path path() const override { return path_; }

  void list(const std::string& /*top*/, const std::string& folder, FileNames& paths,
            LabelFiles& label_files) const override {
    if (!folders_.contains(folder))
      throw DataError(path_, "it has no class " + folder.substr(0, folder.size() - 1));
    // As in a folder, a link adds no file to a class that has it already.
    std::set<std::uint64_t> linked;
    for (const auto& [name, image] : under(images, folder)) {
      if (!image.is_through_link ||
          (!source_.name_of(image.file).starts_with(folder) && linked.insert(image.file).second))
        paths.add(name);
    }
    label_files.insert_range(under(label_files_, folder));
  }

  // The folder that was packed, if the archive has just one at its top and is not of ".".
  std::string packed_folder() const {
    const Contents& top = folders_.at("");
    return top.folders.size() == 1 && !top.has_images() && !has_dot_ ? top.folders[0] + '/' : "";
  }

  std::map<std::string, Image> images;
  std::vector<std::string> broken_links;

 private:
  Contents& add_folder(const std::string& folder) {
    const auto [place, is_new] = folders_.try_emplace(folder == "/" ? "" : folder);
    if (is_new && !place->first.empty()) {
      const std::string name = folder.substr(0, folder.size() - 1);
      const std::size_t start = name.rfind('/') + 1;
      add_folder(name.substr(0, start)).add_folder(name.substr(start));
    }
    return place->second;
  }

  std::filesystem::path path_;
  const Source& source_;
  bool has_dot_;  // whether the archive has an entry for "."
  std::map<std::string, Contents> folders_;
  LabelFiles label_files_;
};

}  // namespace

ImageArchive::ImageArchive(std::filesystem::path path, Shared<Source> files, const Classes& classes,
                           std::optional<Split> split, const ArchiveListing& listing)
    : path_(std::move(path)), files_(std::move(files)) {
  const ArchiveTree tree(path_, *files_, listing);
  if (tree.images.empty()) throw DataError(path_, "there are no images in this archive");
  // The packed folder may itself be the class or the split that was asked for.
  const std::string packed = tree.packed_folder();
  const std::string packed_name = packed.substr(0, packed.size() - 1);
  const bool is_asked_for =
      classes.contains(packed_name) || (split && split == split_named(packed_name));
  const std::string root = is_asked_for ? "" : packed;
  const ImageIndex index = ImageIndex::of(tree, classes, split, root);
  findings_ = index.findings;
  if (index.is_split) split_folder_ = index.top;
  for (const std::string& link : tree.broken_links) {
    // A class that was packed as a link cannot be left out: that would change the others' labels.
    if (classes.empty() && link.starts_with(index.top) &&
        !link.substr(index.top.size()).contains('/'))
      throw DataError(path_ / link, "the link's target is not in the archive");
    findings_.notices.push_back((path_ / link).string() +
                                ": this link leads to no image file, and is left out");
  }
  for (std::size_t id = 0; id < index.labels.size(); ++id) {
    const ArchiveTree::Image& image = tree.images.at(std::string(index.paths[id]));
    members_.push_back({image.file, image.content, index.labels[id]});
  }
  std::ranges::stable_sort(members_, {}, &Member::file);
}

std::string ImageArchive::name_of(std::uint64_t id) const {
  return (path_ / path_in(files_->name_of(members_.at(id).file))).string();
}

void ImageArchive::load(std::uint64_t id, TensorRow& row) const {
  const Member& member = members_.at(id);
  if (member.content == nowhere) throw BadRow("the link's target is not in the archive");
  files_->load(member.content, row);
  row.id = id;
  row.push_back(Tensor::scalar(member.label));
}

void ImageArchive::load_ready(std::span<TensorRow> rows, const std::stop_token& stop) const {
  std::vector<std::uint64_t> ids;
  for (TensorRow& row : rows) ids.push_back(std::exchange(row.id, members_.at(row.id).content));
  files_->load_ready(rows, stop);
  for (std::size_t i = 0; i < rows.size(); ++i) {
    rows[i].id = ids[i];
    if (!rows[i].empty()) rows[i].push_back(Tensor::scalar(members_[ids[i]].label));
  }
}

}  // namespace penstock::ops
