// Small conversions between numbers and text, the same in every locale.
#pragma once

#include <algorithm>
#include <charconv>
#include <format>
#include <optional>
#include <ranges>
#include <string>
#include <string_view>

namespace penstock::ops {

std::string vformatted(std::string_view pattern, std::format_args arguments);

/// std::format, compiled once: it adds seconds to each file that calls it directly.
template <class... Args>
std::string formatted(std::format_string<Args...> pattern, Args&&... arguments) {
  return vformatted(pattern.get(), std::make_format_args(arguments...));
}

/// Converts each element to text with `spell`, and joins them with `separator`.
template <std::ranges::input_range Range, class Spell>
std::string joined(Range&& elements, Spell spell, std::string_view separator = ", ") {
  return elements | std::views::transform(spell) | std::views::join_with(separator) |
         std::ranges::to<std::string>();
}

/// Parses an integer. Returns nullopt unless all of the text is one number that fits.
template <class Number>
std::optional<Number> whole_number(std::string_view text, int base = 10) noexcept {
  Number number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number, base);
  return error == std::errc() && end == text.data() + text.size() ? std::optional(number)
                                                                  : std::nullopt;
}

/// The text without leading and trailing spaces, tabs and line ends.
inline std::string_view trimmed(std::string_view text) noexcept {
  constexpr std::string_view blank = " \t\r\n";
  text = text.substr(0, text.find_last_not_of(blank) + 1);
  return text.substr(std::min(text.find_first_not_of(blank), text.size()));
}

/// Replaces all between "://" and the last "@" with "***", if the text has both.
std::string without_password(std::string text);

/// Changes ASCII letters only.
inline std::string lower_case(std::string text) {
  for (char& letter : text) {
    if (letter >= 'A' && letter <= 'Z') letter = static_cast<char>(letter - 'A' + 'a');
  }
  return text;
}

}  // namespace penstock::ops
