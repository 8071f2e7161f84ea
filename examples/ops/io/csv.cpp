#include "ops/io/csv.hpp"

#include <algorithm>
#include <bit>
#include <boost/locale/encoding_utf.hpp>
#include <boost/spirit/home/x3.hpp>
#include <cstring>

#include "ops/core/data_error.hpp"
#include "ops/core/text.hpp"
#include "ops/io/files.hpp"

namespace penstock::ops {
namespace {

std::string from_utf16(std::string_view bytes) {
  std::u16string units(bytes.size() / 2, u'\0');
  std::memcpy(units.data(), bytes.data(), 2 * units.size());
  if (units[0] != u'\uFEFF') std::ranges::transform(units, units.begin(), std::byteswap<char16_t>);
  return boost::locale::conv::utf_to_utf<char>(units.substr(1));
}

}  // namespace

std::string read_text(const std::filesystem::path& path) {
  return naming_file(path, [&] {
    const Tensor file = read_file(path.c_str());
    const std::string_view bytes = file.chars();
    if (bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF")) return from_utf16(bytes);
    return std::string(bytes.substr(bytes.starts_with("\xEF\xBB\xBF") ? 3 : 0));
  });
}

void parse_csv(std::string_view text, char separator,
               const std::function<bool(const CsvRecord&)>& take) {
  namespace x3 = boost::spirit::x3;
  const auto field_end = x3::lit(separator) | x3::eol | x3::eoi;
  const auto blanks = x3::omit[*(x3::lit(' ') - separator)];
  const auto letter = ~x3::char_('"') | ('"' >> x3::char_('"'));
  const auto quoted = x3::rule<struct Quoted, std::string>() =
      blanks >> '"' >> *letter >> '"' >> blanks >> &field_end;
  const auto plain = x3::rule<struct Plain, std::string>() = *(x3::char_ - field_end);

  CsvRecord record;
  for (const char* next = text.begin(); next != text.end();) {
    const char* const start = next;
    record.fields.clear();
    do {
      std::string field;
      if (!x3::parse(next, text.end(), quoted, field)) {
        field.clear();
        x3::parse(next, text.end(), plain, field);
      }
      record.fields.emplace_back(trimmed(field));
    } while (x3::parse(next, text.end(), x3::lit(separator)));
    x3::parse(next, text.end(), x3::eol);
    if (separator == ' ') std::erase(record.fields, "");
    if (!std::ranges::all_of(record.fields, &std::string::empty) && !take(record)) return;
    record.line +=
        std::max<std::size_t>(static_cast<std::size_t>(std::count(start, next, '\n')), 1);
  }
}

}  // namespace penstock::ops
