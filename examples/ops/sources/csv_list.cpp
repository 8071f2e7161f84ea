#include "ops/sources/csv_list.hpp"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cmath>
#include <ranges>
#include <set>
#include <vector>

#include "ops/image/formats.hpp"
#include "ops/io/csv.hpp"

namespace penstock::ops {
namespace {

namespace fs = std::filesystem;

bool names_an_image(const std::string& field) { return judge_name(field) == NameSays::image; }

// The first separator that splits most of the leading rows that name an image into several fields.
// Without one, returns NUL, and each line is a file.
char separator_of(std::string_view text) {
  for (const char separator : {'\t', ';', ',', '|', ' '}) {
    std::size_t apart = 0;
    std::size_t together = 0;
    parse_csv(text, separator, [&](const CsvRecord& record) {
      if (std::ranges::none_of(record.fields, names_an_image)) return true;
      std::size_t& count = record.fields.size() > 1 ? apart : together;
      ++count;
      return apart + together < 100;
    });
    if (apart > together) return separator;
  }
  return '\0';
}

std::optional<double> number_in(std::string_view text) {
  double number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  return error == std::errc() && end == text.end() && std::isfinite(number) ? std::optional(number)
                                                                            : std::nullopt;
}

// In lower case, without spaces and punctuation.
std::string letters_of(const std::string& name) {
  std::string letters = lower_case(name);
  std::erase_if(letters, [](unsigned char byte) { return byte < 128 && std::isalnum(byte) == 0; });
  return letters;
}

class CsvList {
 public:
  CsvList(fs::path path, const CsvOptions& options) : path_(std::move(path)), options_(options) {
    const std::string text = read_text(path_);
    std::vector<CsvRecord> above;
    separator_ = has_a_file_a_line(text) ? '\0' : separator_of(text);
    parse_csv(text, separator_, [&](const CsvRecord& record) {
      if (file_column_) {
        add(record);
      } else if (std::ranges::none_of(record.fields, names_an_image)) {
        above.push_back(record);
      } else {
        begin(above, record);
      }
      return true;
    });
    if (!file_column_) throw DataError(path_, "no column names image files, such as cat.jpg");
    if (paths_.size() == 0) throw DataError(path_, "no row has the split and classes asked for");
  }

  // The rows of all the splits decide what the labels are, so that each split has the same.
  FileList list() const {
    std::size_t numbers = 0;
    std::size_t whole_numbers = 0;
    Findings findings;
    for (const std::string& label : all_labels_) {
      const std::optional<double> number = number_in(label);
      numbers += number ? 1 : 0;
      whole_numbers += number && element_bits(DataType::int64, *number) ? 1 : 0;
      findings.classes.emplace(label, std::ssize(findings.classes));
    }
    if (!options_.classes.empty())
      return FileList::with_classes(paths_, labels_, {options_.classes});
    if (whole_numbers == all_labels_.size()) return {paths_, labels_as<std::int64_t>()};
    if (numbers == all_labels_.size()) return {paths_, labels_as<float>()};
    const auto numbered_rows = std::ranges::count_if(
        labels_, [](const std::string& label) { return number_in(label).has_value(); });
    if (2 * numbers > all_labels_.size() || 2 * numbered_rows > std::ssize(labels_)) {
      const auto odd = std::ranges::find_if(
          all_labels_, [](const std::string& label) { return !number_in(label); });
      throw DataError(
          path_, formatted("most labels are numbers, but '{}' is not; mend it, or give the classes",
                           *odd));
    }
    std::map<std::string, std::string> by_letters;
    for (const std::string& label : all_labels_) {
      const auto [other, is_new] = by_letters.emplace(letters_of(label), label);
      if (is_new) continue;
      findings.notices.push_back(
          formatted("{}: '{}' and '{}' are two classes", path_.string(), other->second, label));
    }
    return FileList::with_classes(paths_, labels_, findings);
  }

 private:
  using Indices = std::vector<std::size_t>;

  template <class Number>
  Tensor labels_as() const {
    std::vector<Number> numbers;
    for (const std::string& label : labels_) {
      const std::optional<std::int64_t> exact = whole_number<std::int64_t>(label);
      numbers.push_back(exact ? static_cast<Number>(*exact)
                              : static_cast<Number>(*number_in(label)));
    }
    return Tensor::of<Number>(numbers);
  }

  // Whether each line is one file's name. It tests if the first line that names an image is, as a
  // whole, an existing file, since a name may contain a separator.
  bool has_a_file_a_line(std::string_view text) const {
    bool is_whole = false;
    std::size_t lines = 0;
    parse_csv(text, '\0', [&](const CsvRecord& record) {
      ++lines;
      if (!names_an_image(record.fields[0])) return lines < 3;
      is_whole = is_file(record.fields[0]);
      return false;
    });
    return is_whole;
  }

  // `first` is the first record that names an image. Those above it may name files too.
  void begin(const std::vector<CsvRecord>& above, const CsvRecord& first) {
    Indices images;
    Indices others;
    for (std::size_t i = 0; i < first.fields.size(); ++i)
      (names_an_image(first.fields[i]) ? images : others).push_back(i);
    const auto rows = std::ranges::find_if(
        above, [&](const CsvRecord& record) { return is_file(field(record, images[0])); });
    if (rows != above.begin() && !field(*std::prev(rows), images[0]).empty()) {
      const std::vector<std::string>& names = std::prev(rows)->fields;
      // A title has one field.
      if (std::ranges::count(names, "") + 1 < std::ssize(names)) header_ = names;
    }

    split_column_ = column_called({"split"});
    if (options_.split && !split_column_) throw DataError(path_, "it has no column called split");
    std::erase_if(others, [&](std::size_t column) {
      const bool is_nameless = column >= header_.size() || header_[column].empty();
      return column == split_column_ ||
             (is_nameless && (!header_.empty() || first.fields[column].empty()));
    });
    file_column_ =
        choose("image", options_.file_column, images, {"image", "file", "filename", "path"});
    if (options_.label_column || !others.empty()) {
      label_column_ =
          choose("label", options_.label_column, others, {"label", "class", "category", "target"});
    }
    width_ = std::max(header_.size(), first.fields.size());
    for (const CsvRecord& record : std::ranges::subrange(rows, above.end())) add(record);
    add(first);
  }

  std::optional<std::size_t> column_called(std::initializer_list<std::string_view> names) const {
    for (const std::string_view name : names) {
      const auto found = std::ranges::find(header_, lower_case(std::string(name)), lower_case);
      if (found != header_.end()) return static_cast<std::size_t>(found - header_.begin());
    }
    return std::nullopt;
  }

  std::size_t choose(std::string_view what, const std::optional<std::string>& given,
                     const Indices& candidates,
                     std::initializer_list<std::string_view> usual) const {
    if (!given && candidates.size() == 1) return candidates[0];
    const std::optional<std::size_t> found = given ? column_called({*given}) : column_called(usual);
    if (found && (given || std::ranges::contains(candidates, *found))) return *found;
    if (header_.empty())
      throw DataError(path_, formatted("it needs a header, to tell which column is the {}", what));
    throw DataError(path_,
                    formatted("cannot tell which of the columns {} is the {}; give it as the "
                              "field {}=COLUMN",
                              joined(header_, std::identity()), what, what));
  }

  void add(const CsvRecord& record) {
    const auto require = [&](bool holds, std::string_view value, std::string_view fault) {
      if (!holds) throw DataError(path_, formatted("line {}: '{}' {}", record.line, value, fault));
    };
    if (record.fields == header_) return;  // concatenated lists repeat the header
    const std::string file(field(record, *file_column_));
    require(names_an_image(file) || is_file(file), file, "is not an image file");
    for (std::size_t column = width_; column < record.fields.size(); ++column)
      require(record.fields[column].empty(), record.fields[column], "is beyond the last column");
    for (std::size_t column = 0; !label_column_ && header_.empty() && column < record.fields.size();
         ++column) {
      require(column == file_column_ || record.fields[column].empty(), record.fields[column],
              "is a label, but the first row has none");
    }
    const std::string label(label_column_ ? field(record, *label_column_) : "0");
    if (!label.empty()) all_labels_.insert(label);
    if (split_column_) {
      const std::string_view name = field(record, *split_column_);
      require(split_named(name).has_value(), name, "is not train, val or test");
      if (split_named(name) != options_.split.value_or(Split::train)) return;
    }
    require(!label.empty(), file, "has no label");
    require(!label.contains(',') || label.find_first_not_of("-,.0123456789") != std::string::npos,
            label, "may be one number or several; write a number with a decimal point");
    // Spreadsheets that separate with semicolons write a thousand as 1.000.
    require(separator_ != ';' || label.size() < 5 || label[label.size() - 4] != '.' ||
                label[0] == '0' || !number_in(label),
            label,
            "may have a decimal point or one for thousands; separate with commas, or leave it out");
    if (!options_.classes.empty() && !options_.classes.contains(label)) return;
    paths_.add(path_of(file));
    labels_.push_back(label);
  }

  static std::string_view field(const CsvRecord& record, std::size_t column) {
    return column < record.fields.size() ? record.fields[column] : std::string_view();
  }

  // A list from Windows has backslashes.
  std::string path_of(std::string_view file) const {
    std::string path = (path_.parent_path() / file).string();
    if (std::error_code ignored; file.contains('\\') && !fs::exists(path, ignored))
      std::ranges::replace(path, '\\', '/');
    return path;
  }

  bool is_file(std::string_view file) const {
    std::error_code ignored;
    return fs::is_regular_file(path_of(file), ignored);
  }

  const fs::path path_;
  const CsvOptions& options_;
  char separator_ = ',';
  std::vector<std::string> header_;
  std::size_t width_ = 0;
  std::optional<std::size_t> file_column_, label_column_, split_column_;
  FileNames paths_;
  std::vector<std::string> labels_;
  std::set<std::string> all_labels_;
};

}  // namespace

bool has_csv_extension(const fs::path& path) {
  const std::string extension = lower_case(path.extension().string());
  return extension == ".csv" || extension == ".tsv" || extension == ".txt";
}

FileList read_csv_list(const fs::path& path, const CsvOptions& options) {
  return CsvList(path, options).list();
}

}  // namespace penstock::ops
