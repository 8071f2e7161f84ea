// ResumeState: where a run has got to, as a small JSON text with a version.
//
// It is tied to an identity: the data and the options that decide the bytes delivered. The number
// of workers, the device and the number of epochs are not among them.
#pragma once

#include <map>
#include <string>
#include <string_view>

#include "ops/core/digest.hpp"
#include "ops/pipeline/run_options.hpp"

namespace penstock::ops {

using Identity = std::map<std::string, std::string>;

struct ResumeState {
  /// Throws std::invalid_argument, saying why, unless `text` is a state with this identity.
  static ResumeState parse(std::string_view text, const Identity& identity);

  /// The identity that a state was saved with. Throws as parse() does.
  static Identity identity_in(std::string_view text);

  std::string text(const Identity& identity) const;

  Progress next;
  Digest digest;  ///< of the epoch so far, if the consumer keeps one
};

}  // namespace penstock::ops
