// Split: one of the parts that a data set comes in.
#pragma once

#include <optional>
#include <string_view>

namespace penstock::ops {

enum class Split { train, test, val };

std::string_view to_string(Split split) noexcept;

/// The split that a folder's name stands for, in any case: "valid", "Training" or "test2017".
std::optional<Split> split_named(std::string_view name);

}  // namespace penstock::ops
