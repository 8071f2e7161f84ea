#include "ops/sources/label_files.hpp"

#include <algorithm>
#include <ranges>

#include "ops/core/data_error.hpp"
#include "ops/core/text.hpp"

namespace penstock::ops {
namespace {

constexpr std::string_view label_extension = ".cls";

// WebDataset's key ends at the first dot of a file's name. Other tools keep all but the extension.
LabelFiles::const_iterator label_file_of(const LabelFiles& files, std::string_view image) {
  const auto with_key_to = [&](std::size_t dot) {
    return files.find(std::string(image.substr(0, dot)).append(label_extension));
  };
  const auto found = with_key_to(image.rfind('.'));
  return found != files.end() ? found : with_key_to(image.find('.', image.rfind('/') + 1));
}

}  // namespace

std::optional<std::int64_t> label_in(std::string_view text) {
  constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
  if (text.size() >= longest_label) return std::nullopt;
  if (text.starts_with(byte_order_mark)) text.remove_prefix(byte_order_mark.size());
  return whole_number<std::int64_t>(trimmed(text));
}

bool is_label_file(std::string_view name) noexcept { return name.ends_with(label_extension); }

std::optional<Classes> read_label_files(const LabelFiles& files, const std::filesystem::path& root,
                                        const FileNames& images, std::span<std::int64_t> labels) {
  const auto ids = std::views::iota(std::size_t{0}, labels.size());
  const auto has_one = [&](std::size_t id) {
    return label_file_of(files, images[id]) != files.end();
  };
  if (files.empty() || std::ranges::none_of(ids, has_one)) return std::nullopt;
  for (const std::size_t id : ids) {
    const auto file = label_file_of(files, images[id]);
    if (file == files.end())
      throw DataError(root / images[id], "it has no .cls file for its label, as other images do");
    const std::optional<std::int64_t> label = label_in(file->second);
    if (!label) throw DataError(root / file->first, "a label must be one whole number, in UTF-8");
    labels[id] = *label;
  }
  return numbered_classes(labels);
}

}  // namespace penstock::ops
