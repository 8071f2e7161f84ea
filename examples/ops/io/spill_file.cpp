#include "ops/io/spill_file.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cstdlib>
#include <stdexcept>
#include <string>
#include <utility>

namespace penstock::ops {

std::filesystem::path default_spill_folder() {
  const char* const chosen = std::getenv("TMPDIR");
  return chosen != nullptr && *chosen != '\0' ? chosen : "/var/tmp";
}

std::optional<std::uint64_t> SpillFile::append(std::span<const std::byte> bytes) {
  const std::lock_guard lock(mutex_);
  if (file_.number < 0) {
    std::string path = (folder_ / "penstock-spill-XXXXXX").string();
    file_.number = ::mkostemp(path.data(), O_CLOEXEC);
    if (file_.number < 0) {
      throw std::runtime_error("cannot spill to " + folder_.string() +
                               " (set TMPDIR): " + last_error());
    }
    ::unlink(path.c_str());
  }
  if (spare_room(folder_) < bytes.size()) return std::nullopt;
  if (::pwrite(file_.number, bytes.data(), bytes.size(), static_cast<off_t>(size_)) !=
      std::ssize(bytes))
    return std::nullopt;
  return std::exchange(size_, size_ + bytes.size());
}

}  // namespace penstock::ops
