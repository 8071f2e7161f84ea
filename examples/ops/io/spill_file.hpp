// SpillFile: an unlinked file for what does not fit in memory. It is freed when the process exits.
//
// Many threads may use one at once. The file is made at the first append.
#pragma once

#include <cstdint>
#include <filesystem>
#include <mutex>
#include <optional>
#include <span>

#include "ops/io/files.hpp"

namespace penstock::ops {

/// $TMPDIR, or else /var/tmp, since /tmp is often memory itself.
std::filesystem::path default_spill_folder();

class SpillFile {
 public:
  explicit SpillFile(std::filesystem::path folder = default_spill_folder()) noexcept
      : folder_(std::move(folder)) {}

  /// Returns the offset of the bytes, or nullopt if the disk is nearly full. Throws a
  /// std::runtime_error, which no run skips, if the folder cannot be used.
  std::optional<std::uint64_t> append(std::span<const std::byte> bytes);

  /// For reading what was appended.
  int descriptor() const noexcept { return file_.number; }

 private:
  std::filesystem::path folder_;
  std::mutex mutex_;
  Descriptor file_;
  std::uint64_t size_ = 0;
};

}  // namespace penstock::ops
