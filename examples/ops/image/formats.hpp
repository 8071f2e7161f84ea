// Which files are images, and in which format. Formats that Penstock cannot decode are known too,
// so that they are reported and not passed over.
#pragma once

#include <cstddef>
#include <span>
#include <string_view>

#include "ops/image/codec.hpp"

namespace penstock::ops {

inline constexpr std::size_t signature_length = 16;

struct ImageFormat {
  std::string_view name;
  std::string_view signature;  ///< in which '?' is any byte
  OpenCodec* open = nullptr;   ///< null if it is not supported
};

/// Identifies a format by a file's first signature_length bytes. Null if it is unknown.
const ImageFormat* image_format(std::span<const std::byte> start) noexcept;

enum class NameSays { image, no_image, nothing };

/// Whether a name is an image's, by its extension in any letter case. Without an extension it says
/// nothing, and the content decides.
NameSays judge_name(std::string_view path);

}  // namespace penstock::ops
