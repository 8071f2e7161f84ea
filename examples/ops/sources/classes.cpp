#include "ops/sources/classes.hpp"

#include <algorithm>
#include <ranges>

namespace penstock::ops {

Classes numbered_classes(std::span<const std::int64_t> labels) {
  constexpr std::int64_t most_filled_in = 100'000;
  Classes classes;
  if (labels.empty()) return classes;
  const auto add = [&](std::int64_t label) { classes.try_emplace(std::to_string(label), label); };
  const auto [least, most] = std::ranges::minmax(labels);
  if (least >= 0 && most <= most_filled_in) {
    std::ranges::for_each(std::views::iota(std::int64_t{0}, most + 1), add);
  } else {
    std::ranges::for_each(labels, add);
  }
  return classes;
}

}  // namespace penstock::ops
