#include "ops/sources/layout.hpp"

#include <algorithm>
#include <map>
#include <ranges>

#include "ops/core/data_error.hpp"
#include "ops/core/text.hpp"

namespace penstock::ops {
namespace {

using Names = std::vector<std::string>;
using Extent = FolderTree::Extent;

bool holds_only_caches(const FolderTree& tree, const std::string& folder) {
  const FolderTree::Contents contents = tree.contents(folder, Extent::to_first_image);
  if (contents.has_images() || (contents.folders.empty() && !contents.has_caches)) return false;
  return std::ranges::all_of(contents.folders, [&](const std::string& name) {
    return holds_only_caches(tree, folder + name + '/');
  });
}

struct Level {
  Level(const FolderTree& tree, const std::string& folder, FolderTree::Contents contents)
      : folders(std::move(contents.folders)),
        has_images(contents.has_images()),
        an_image(std::move(contents.an_image)) {
    std::erase_if(folders, [&](const std::string& name) {
      return holds_only_caches(tree, folder + name + '/');
    });
    std::ranges::sort(folders);
    for (const std::string& name : folders) {
      if (filled.size() < 2 && holds_images(tree, folder + name + '/')) filled.push_back(name);
    }
  }
  Level(const FolderTree& tree, const std::string& folder)
      : Level(tree, folder, tree.contents(folder, Extent::whole)) {}

  bool has_one_way_on() const noexcept { return !has_images && filled.size() == 1; }

  Names folders;
  Names filled;  // the first two of them that hold images
  bool has_images;
  std::string an_image;
};

// Whether a folder merely wraps the data: its only subfolder with images leads to several classes
// or, if it has no other subfolder, to further folders.
bool is_wrapper(const FolderTree& tree, std::string folder, const Level& level) {
  if (!level.has_one_way_on()) return false;
  folder += level.filled[0] + '/';
  Level inner(tree, folder);
  if (level.folders.size() == 1 && inner.has_one_way_on()) return true;
  while (inner.has_one_way_on()) {
    folder += inner.filled[0] + '/';
    inner = Level(tree, folder);
  }
  return inner.filled.size() == 2;
}

using Splits = std::map<Split, Names>;

// A class may be a "bullet_train", so a prefix as in seg_train counts only if every folder is a
// split.
Splits splits_among(const Names& folders) {
  Splits plain, prefixed;
  std::size_t named = 0;
  for (const std::string& name : folders) {
    const std::optional<Split> whole = split_named(name);
    const std::optional<Split> last =
        whole ? whole : split_named(name.substr(name.find_last_of("-_ ") + 1));
    if (whole) plain[*whole].push_back(name);
    if (last) prefixed[*last].push_back(name);
    named += last ? 1 : 0;
  }
  const bool has_pair = prefixed.size() > 1 && prefixed.contains(Split::train);
  return has_pair && named + 1 >= folders.size() ? prefixed : plain;
}

// A class may also be named just "train".
bool are_splits(const Splits& splits, const Names& folders) {
  return splits.size() > 1 && (splits.contains(Split::train) || folders.size() == 2);
}

std::string folder_of(Split split, const Splits& splits, const std::filesystem::path& where) {
  const auto found = splits.find(split);
  if (found == splits.end()) {
    throw DataError(where, formatted("it has no split {}; choose among {}", to_string(split),
                                     joined(splits | std::views::keys,
                                            [](Split one) { return to_string(one); })));
  }
  const Names& names = found->second;
  if (names.size() > 1) {
    throw DataError(where, formatted("both {} and {} may be the split {}; give the path of one",
                                     names[0], names[1], to_string(split)));
  }
  return names[0] + '/';
}

bool has_any(const Names& folders, const Classes& classes) {
  return std::ranges::any_of(folders,
                             [&](const std::string& name) { return classes.contains(name); });
}

std::string own_name(const FolderTree& tree, const std::string& folder) {
  std::filesystem::path path = (tree.path() / folder).lexically_normal();
  return (path.has_filename() ? path : path.parent_path()).filename().string();
}

struct Layout {
  static Layout of(const FolderTree& tree, const Classes& chosen, std::optional<Split> split,
                   const std::string& root);

  std::string top;
  Names folders;  // the classes that are in it, sorted; none if it is flat
  Classes classes;
  bool is_split = false;
  Names notices;
};

Layout Layout::of(const FolderTree& tree, const Classes& chosen, std::optional<Split> split,
                  const std::string& root) {
  Layout layout{root, {}, chosen, false, {}};
  std::string& top = layout.top;
  bool is_flat = false;
  for (;;) {
    FolderTree::Contents contents = tree.contents(top, Extent::whole);
    const bool seeks_split = split && !layout.is_split;
    const bool has_classes = !seeks_split && has_any(contents.folders, layout.classes);
    if (has_classes && !chosen.empty()) break;
    const Level level(tree, top, std::move(contents));
    const Splits splits = layout.is_split ? Splits() : splits_among(level.folders);
    if (are_splits(splits, level.folders) || (seeks_split && splits.contains(*split))) {
      if (chosen.empty() && split.value_or(Split::train) != Split::train &&
          splits.contains(Split::train)) {
        const Layout train =
            of(tree, {}, {}, top + folder_of(Split::train, splits, tree.path() / top));
        if (!train.folders.empty()) layout.classes = train.classes;
      }
      top += folder_of(split.value_or(Split::train), splits, tree.path() / top);
      layout.is_split = true;
    } else if (!has_classes && is_wrapper(tree, top, level)) {
      top += level.filled[0] + '/';
    } else {
      layout.folders = level.folders;
      is_flat = level.filled.empty();
      if (chosen.empty() && !is_flat && level.has_images) {
        layout.notices.push_back(
            formatted("{}: images such as {} are in no class's folder, and are left out",
                      (tree.path() / top).string(), level.an_image));
      }
      break;
    }
  }
  if (split && !layout.is_split) {
    throw DataError(tree.path(),
                    formatted("it has no folder or IDX files for the split {}", to_string(*split)));
  }

  if (!chosen.empty()) {
    layout.folders = chosen | std::views::keys | std::ranges::to<Names>();
  } else if (is_flat) {
    layout.folders.clear();
    layout.classes = {{own_name(tree, top), 0}};
  } else {
    const bool has_train_classes = !layout.classes.empty();
    for (const std::string& name : layout.folders) {
      if (layout.classes.emplace(name, std::ssize(layout.classes)).second && has_train_classes)
        layout.notices.push_back((tree.path() / top / name).string() +
                                 ": the split train does not have this class");
    }
  }
  return layout;
}

}  // namespace

void FolderTree::Contents::add_folder(std::string_view name) {
  if (is_cache_folder(name)) {
    has_caches = true;
  } else if (!is_hidden(name)) {
    folders.emplace_back(name);
  }
}

bool holds_images(const FolderTree& tree, const std::string& folder) {
  const FolderTree::Contents contents = tree.contents(folder, Extent::to_first_image);
  return contents.has_images() ||
         std::ranges::any_of(contents.folders, [&](const std::string& name) {
           return holds_images(tree, folder + name + '/');
         });
}

ImageIndex ImageIndex::of(const FolderTree& tree, const Classes& chosen, std::optional<Split> split,
                          const std::string& root) {
  const Layout layout = Layout::of(tree, chosen, split, root);
  ImageIndex index{layout.top, layout.is_split, {}, {}, {layout.classes}};
  LabelFiles label_files;
  const auto add_class = [&](const std::string& folder, std::int64_t label) {
    tree.list(layout.top, folder, index.paths, label_files);
    if (index.paths.size() == index.labels.size()) {
      index.findings.notices.push_back((tree.path() / folder).parent_path().string() +
                                       ": this class has no images");
    }
    index.labels.resize(index.paths.size(), label);
  };
  for (const std::string& name : layout.folders)
    add_class(layout.top + name + '/', layout.classes.at(name));
  if (layout.folders.empty()) add_class(layout.top, 0);
  if (index.labels.empty()) throw DataError(tree.path() / layout.top, "there are no images in it");
  index.findings.notices.append_range(layout.notices);

  if (!chosen.empty()) return index;
  if (auto numbered = read_label_files(label_files, tree.path(), index.paths, index.labels))
    index.findings.classes = *std::move(numbered);
  return index;
}

}  // namespace penstock::ops
