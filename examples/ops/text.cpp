#include "ops/text.hpp"

namespace penstock::ops {

std::string vformatted(std::string_view pattern, std::format_args arguments) {
  return std::vformat(pattern, arguments);
}

}  // namespace penstock::ops
