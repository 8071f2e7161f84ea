// The classes of a data set, such as the folders at its top.
#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <vector>

namespace penstock::ops {

/// From a class's name to its label. Names sort by their bytes, so in UTF-8 by code point.
using Classes = std::map<std::string, std::int64_t>;

/// Classes named by their labels. Unless a label is huge or negative, gaps from 0 up are filled.
Classes numbered_classes(std::span<const std::int64_t> labels);

/// What opening a data set has found, beside its rows.
struct Findings {
  Classes classes = {};

  /// What the user may not expect, such as classes without images and images in no class.
  std::vector<std::string> notices = {};
};

}  // namespace penstock::ops
