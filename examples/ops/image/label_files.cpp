#include "ops/image/label_files.hpp"

#include <algorithm>
#include <ranges>

#include "ops/data_error.hpp"
#include "ops/text.hpp"

namespace penstock::ops {
namespace {

constexpr std::string_view label_extension = ".cls";

// WebDataset's key ends at the first dot of a file's name. Other tools keep all but the extension.
LabelFiles::const_iterator label_file_of(const LabelFiles& files, const std::string& image) {
  const auto with_key_to = [&](std::size_t dot) {
    return files.find(image.substr(0, dot).append(label_extension));
  };
  const auto found = with_key_to(image.rfind('.'));
  return found != files.end() ? found : with_key_to(image.find('.', image.rfind('/') + 1));
}

std::optional<std::int64_t> label_in(std::string_view text) {
  constexpr std::string_view blank = " \t\r\n", byte_order_mark = "\xEF\xBB\xBF";
  if (text.size() >= longest_label) return std::nullopt;
  if (text.starts_with(byte_order_mark)) text.remove_prefix(byte_order_mark.size());
  text = text.substr(0, text.find_last_not_of(blank) + 1);
  return whole_number<std::int64_t>(
      text.substr(std::min(text.find_first_not_of(blank), text.size())));
}

}  // namespace

bool is_label_file(std::string_view name) noexcept { return name.ends_with(label_extension); }

std::optional<Classes> read_label_files(const LabelFiles& files, const std::filesystem::path& root,
                                        const std::function<std::string(std::size_t)>& path_of,
                                        std::span<std::int64_t> labels) {
  const auto ids = std::views::iota(std::size_t{0}, labels.size());
  const auto has_one = [&](std::size_t id) {
    return label_file_of(files, path_of(id)) != files.end();
  };
  if (files.empty() || std::ranges::none_of(ids, has_one)) return std::nullopt;
  for (const std::size_t id : ids) {
    const auto file = label_file_of(files, path_of(id));
    if (file == files.end())
      throw DataError(root / path_of(id), "it has no .cls file for its label, as other images do");
    const std::optional<std::int64_t> label = label_in(file->second);
    if (!label) throw DataError(root / file->first, "a label must be one whole number, in UTF-8");
    labels[id] = *label;
  }
  return numbered_classes(labels);
}

Classes numbered_classes(std::span<const std::int64_t> labels) {
  constexpr std::int64_t most_filled_in = 100'000;
  Classes classes;
  const auto add = [&](std::int64_t label) { classes.emplace(std::to_string(label), label); };
  const auto [least, most] = std::ranges::minmax(labels);
  if (least >= 0 && most <= most_filled_in) {
    std::ranges::for_each(std::views::iota(std::int64_t{0}, most + 1), add);
  } else {
    std::ranges::for_each(labels, add);
  }
  return classes;
}

}  // namespace penstock::ops
