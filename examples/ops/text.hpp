// Small conversions between numbers and text, the same in every locale.
#pragma once

#include <array>
#include <charconv>
#include <cinttypes>
#include <cstdio>
#include <optional>
#include <string>
#include <string_view>

namespace penstock::ops {

/// Nothing unless all of the text is one number that fits.
template <class Number>
std::optional<Number> whole_number(std::string_view text, int base = 10) noexcept {
  Number number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number, base);
  return error == std::errc() && end == text.data() + text.size() ? std::optional(number)
                                                                  : std::nullopt;
}

inline std::string hexadecimal(std::uint64_t number, int digits = 16) {
  std::array<char, 17> text{};
  (void)std::snprintf(text.data(), text.size(), "%0*" PRIx64, digits, number);
  return text.data();
}

/// Of ASCII letters only.
inline std::string lower_case(std::string text) {
  for (char& letter : text) {
    if (letter >= 'A' && letter <= 'Z') letter = static_cast<char>(letter - 'A' + 'a');
  }
  return text;
}

}  // namespace penstock::ops
