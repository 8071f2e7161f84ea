#include "ops/sources/split.hpp"

#include <algorithm>
#include <array>
#include <string>
#include <utility>

#include "ops/core/text.hpp"

namespace penstock::ops {

std::string_view to_string(Split split) noexcept {
  return split == Split::train ? "train" : split == Split::test ? "test" : "val";
}

std::optional<Split> split_named(std::string_view name) {
  constexpr std::array<std::pair<std::string_view, Split>, 9> words{{
      {"train", Split::train},
      {"training", Split::train},
      {"test", Split::test},
      {"testing", Split::test},
      {"val", Split::val},
      {"valid", Split::val},
      {"validation", Split::val},
      {"dev", Split::val},
      {"eval", Split::val},
  }};
  constexpr std::array<std::string_view, 4> endings{"", "set", "data", "images"};
  std::string letters = lower_case(std::string(name));
  std::erase_if(letters,
                [](char letter) { return std::string_view("0123456789-_ ").contains(letter); });
  for (const auto& [word, split] : words) {
    if (letters.starts_with(word) &&
        std::ranges::contains(endings, std::string_view(letters).substr(word.size())))
      return split;
  }
  return std::nullopt;
}

}  // namespace penstock::ops
