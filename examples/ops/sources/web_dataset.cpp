#include "ops/sources/web_dataset.hpp"

#include <algorithm>
#include <ranges>
#include <set>
#include <stdexcept>
#include <unordered_map>

#include "ops/image/formats.hpp"
#include "ops/io/archive_reader.hpp"
#include "ops/sources/label_files.hpp"

namespace penstock::ops {
namespace {

bool is_image_extension(const std::string& extension) {
  return judge_name('.' + extension) == NameSays::image;
}

DataType type_for_extension(const std::string& extension) {
  const std::string last = extension.substr(extension.rfind('.') + 1);
  if (is_image_extension(last)) return DataType::uint8;
  if (last == "cls" || last == "index" || last == "id") return DataType::int64;
  return last == "txt" || last == "json" ? DataType::text : DataType::binary;
}

// Groups a shard's files into rows, in the order that they come.
class RowsByKey {
 public:
  /// True if the file begins a row. A lone file that is not wanted, such as README.md, begins none.
  bool add_file(const std::string& key, const std::string& path, bool is_wanted) {
    const bool follows_its_key = previous_key_ == key;
    previous_key_ = key;
    const auto row = row_of_key_.find(key);
    const auto earlier = row_of_path_.find(path);
    const bool has_row = row != row_of_key_.end();
    // Concatenated shards repeat their keys.
    const bool repeats = has_row && earlier != row_of_path_.end() && earlier->second == row->second;
    const bool begins_row = has_row ? repeats && !follows_its_key : is_wanted || follows_its_key;
    row_of_path_[path] = has_row && !begins_row ? row->second : count_;
    if (begins_row) {
      row_of_key_[key] = count_;
      ++count_;
    }
    return begins_row;
  }

  std::size_t row_of(const std::string& key) const { return row_of_key_.at(key); }

 private:
  std::unordered_map<std::string, std::size_t> row_of_key_, row_of_path_;
  std::string previous_key_;
  std::size_t count_ = 0;
};

}  // namespace

WebDataset::FieldMatcher::FieldMatcher(const Field& field, Column& column) {
  constexpr std::string_view mask_prefix = "mask:";
  std::string_view list = field.extensions;
  const bool is_mask = list.starts_with(mask_prefix);
  if (is_mask) list.remove_prefix(mask_prefix.size());
  for (const auto part : std::views::split(list, ';')) {
    const std::string_view extension(part);
    extensions.push_back(
        lower_case(std::string(extension.substr(extension.starts_with('.') ? 1 : 0))));
  }
  type = extensions.empty() ? DataType::uint8 : type_for_extension(extensions[0]);
  const Role role = is_mask ? Role::mask : Role::image;
  column = {field.name, type == DataType::uint8 ? role : Role::value};
}

bool WebDataset::FieldMatcher::matches(const std::string& extension) const {
  if (extensions.empty()) return !extension.contains('.') && is_image_extension(extension);
  return std::ranges::contains(extensions, extension);
}

WebDataset::WebDataset(const std::vector<std::filesystem::path>& shards,
                       const std::vector<Field>& fields, const Parallel& parallel) {
  if (shards.empty()) throw std::invalid_argument("a WebDataset needs at least one shard");
  const std::vector<Field> usual{{"image", ""}, {"label", "cls"}};
  std::vector<Column> columns;
  for (const Field& field : fields.empty() ? usual : fields)
    matchers_.emplace_back(field, columns.emplace_back());
  schema_ = std::make_shared<Schema>(std::move(columns));

  for (const std::filesystem::path& path : shards) shards_.push_back({path.string()});
  parallel.for_each(shards_.size(), [this](std::uint64_t number) {
    naming_file(shards_[number].path, [&] { index(shards_[number]); });
  });
  for (std::uint64_t rows = 0; Shard& shard : shards_) {
    rows += shard.keys.size();
    shard.end = rows;
  }
  check_fields();
  const auto odd =
      std::ranges::find_if(shards_, [](const Shard& one) { return !one.passed_over.empty(); });
  if (fields.empty() && odd != shards_.end()) {
    findings_.notices.push_back(
        formatted("{}: images such as {} are left out, since a row has one and its key ends at the "
                  "first dot; fields can name them",
                  odd->path, odd->passed_over));
  }
}

void WebDataset::index(Shard& shard) {
  using Where = Extent::Kind;
  const std::unique_ptr<ArchiveReader> reader = open_tar(shard.path, Unread::seek);
  const auto extent_of = [&](const ArchiveReader::Entry& entry, DataType type) -> Extent {
    if (type == DataType::int64) {
      const auto label =
          label_in(reader->read(std::min<std::int64_t>(entry.size, longest_label)).chars());
      return {static_cast<std::uint64_t>(label.value_or(0)), 0,
              label ? Where::number : Where::no_number};
    }
    if (std::cmp_greater(entry.size, largest_file)) return {.kind = Where::too_large};
    const auto size = static_cast<std::uint32_t>(entry.size);
    if (entry.offset) return {*entry.offset, size, Where::in_shard};
    const std::optional<std::uint64_t> offset = spill_->append(reader->read(entry.size).bytes());
    if (!offset) throw BadRow("there is no room to unpack it; set TMPDIR, or make it a plain tar");
    return {*offset, size, Where::spilled};
  };

  RowsByKey rows;
  std::unordered_map<std::string, Extent> files;  // by path, for links
  // An index into the extents, and the link's target.
  std::vector<std::pair<std::size_t, std::string>> links;
  while (const std::optional<ArchiveReader::Entry> entry = reader->next()) {
    const std::string& path = entry->path;
    const std::size_t dot = path.find('.', path.rfind('/') + 1);
    if (entry->is_folder || dot == std::string::npos || is_hidden(path)) continue;
    const std::string extension = lower_case(path.substr(dot + 1));
    const std::string key = path.substr(0, dot);
    const bool is_wanted = is_image_extension(extension) ||
                           std::ranges::any_of(matchers_, [&](const FieldMatcher& one) {
                             return one.matches(extension);
                           });
    if (rows.add_file(key, path, is_wanted)) {
      shard.keys.add(key);
      shard.extents.resize(shard.keys.size() * matchers_.size());
    }
    std::optional<Extent> extent;
    for (std::size_t column = 0; column < matchers_.size(); ++column) {
      if (!matchers_[column].matches(extension)) continue;
      const std::size_t place = rows.row_of(key) * matchers_.size() + column;
      if (shard.extents[place].kind != Where::missing && !files.contains(path)) continue;
      if (!extent) extent = entry->target ? Extent() : extent_of(*entry, matchers_[column].type);
      if (entry->target) links.emplace_back(place, *entry->target);
      shard.extents[place] = *extent;
      files[path] = *extent;
    }
    if (!extent && is_image_extension(extension)) shard.passed_over = path;
  }
  for (const auto& [place, target] : links) {
    const bool is_number = matchers_[place % matchers_.size()].type == DataType::int64;
    const Extent& extent = files[target];
    if (is_number == (extent.kind == Where::number)) shard.extents[place] = extent;
  }
  shard.extents.shrink_to_fit();
}

// The first .cls field gives the classes.
void WebDataset::check_fields() {
  for (std::size_t column = 0; column < matchers_.size(); ++column) {
    bool is_there = false;
    std::set<std::int64_t> numbers;
    for (const Shard& shard : shards_) {
      for (std::size_t place = column; place < shard.extents.size(); place += matchers_.size()) {
        const Extent& extent = shard.extents[place];
        is_there = is_there || extent.kind != Extent::Kind::missing;
        if (extent.kind == Extent::Kind::number &&
            std::ranges::contains(matchers_[column].extensions, "cls"))
          numbers.insert(static_cast<std::int64_t>(extent.offset));
      }
    }
    if (!is_there) {
      const std::string wanted = joined(matchers_[column].extensions, std::identity(), " or .");
      throw DataError(
          shards_[0].path,
          formatted("no row has {} file for the field {}; choose the fields",
                    wanted.empty() ? "an image" : "a ." + wanted, schema_->name_of(column)));
    }
    if (findings_.classes.empty())
      findings_.classes = numbered_classes(std::vector(std::from_range, numbers));
  }
}

auto WebDataset::find(std::uint64_t id) const -> std::pair<const Shard&, std::size_t> {
  const auto shard = std::ranges::upper_bound(shards_, id, {}, &Shard::end);
  if (shard == shards_.end()) throw std::out_of_range(formatted("there is no row {}", id));
  return {*shard, id - (shard->end - shard->keys.size())};
}

std::string WebDataset::name_of(std::uint64_t id) const {
  const auto [shard, row] = find(id);
  return formatted("{}/{}", shard.path, shard.keys[row]);
}

// A shard is opened for each row, since there may be more shards than a process may have open.
void WebDataset::load(std::uint64_t id, TensorRow& row) const {
  using Where = Extent::Kind;
  const auto [shard, index] = find(id);
  Descriptor file;
  for (std::size_t column = 0; column < matchers_.size(); ++column) {
    const Extent& extent = shard.extents[index * matchers_.size() + column];
    const auto fault = [&](const char* cause) {
      return BadRow(formatted("its {} {}", schema_->name_of(column), cause));
    };
    switch (extent.kind) {
      case Where::missing: throw fault("is missing");
      case Where::no_number: throw fault("is not one whole number");
      case Where::too_large: throw fault("is larger than the limit of 1 GiB");
      case Where::number:
        row.push_back(Tensor::scalar(static_cast<std::int64_t>(extent.offset)));
        continue;
      case Where::in_shard:
        if (file.number < 0) open_regular(shard.path.c_str(), file);
        break;
      case Where::spilled: break;
    }
    read_exactly(extent.kind == Where::spilled ? spill_->descriptor() : file.number, extent.offset,
                 row.emplace_back(matchers_[column].type, Shape{extent.size}).mutable_bytes());
  }
}

}  // namespace penstock::ops
