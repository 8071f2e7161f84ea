// Device: where batches go, as a user names it.
#pragma once

#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>

#include "ops/text.hpp"

namespace penstock::ops {

struct Device {
  /// From "cpu", "cuda" or "cuda:N". Throws std::invalid_argument.
  static Device parse(std::string_view text) {
    constexpr std::string_view numbered = "cuda:";
    if (text == "cpu" || text == "cuda") return {text == "cuda"};
    if (text.starts_with(numbered)) {
      if (const auto index = whole_number<int>(text.substr(numbered.size())); index >= 0)
        return {true, index};
    }
    throw std::invalid_argument("the device '" + std::string(text) +
                                "' is not cpu, cuda or cuda:N");
  }

  bool is_cuda = false;
  std::optional<int> index = std::nullopt;
};

}  // namespace penstock::ops
