#include "ops/core/text.hpp"

namespace penstock::ops {

std::string vformatted(std::string_view pattern, std::format_args arguments) {
  return std::vformat(pattern, arguments);
}

std::string without_password(std::string text) {
  const std::size_t scheme = text.find("://");
  const std::size_t host = text.rfind('@');
  if (scheme != std::string::npos && host != std::string::npos && scheme < host)
    text.replace(scheme + 3, host - scheme - 3, "***");
  return text;
}

}  // namespace penstock::ops
