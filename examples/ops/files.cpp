#include "ops/files.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <fstream>
#include <system_error>

#include "ops/data_error.hpp"

namespace penstock::ops {

Descriptor::~Descriptor() {
  if (number >= 0) ::close(number);
}

std::string last_error() { return std::generic_category().message(errno); }

std::uint64_t spare_room(const std::filesystem::path& folder) {
  const std::filesystem::space_info disk = std::filesystem::space(folder);
  return disk.available - std::min({disk.available, disk.capacity / 20, std::uintmax_t{1} << 30U});
}

Tensor read_file(const char* path, std::size_t most) {
  // Without O_NONBLOCK, opening a pipe would wait for its writer.
  const Descriptor file{::open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK)};
  struct stat facts{};
  if (file.number < 0 || ::fstat(file.number, &facts) != 0) {
    if (errno == EMFILE || errno == ENFILE || errno == ENOMEM)  // not this file's fault
      throw std::system_error(errno, std::generic_category(), path);
    throw BadRow(last_error());
  }
  if (!S_ISREG(facts.st_mode)) throw BadRow("not a regular file");
  const std::size_t size = std::min(static_cast<std::size_t>(facts.st_size), most);
  if (size > largest_file) throw BadRow("the file is larger than the limit of 1 GiB");

  Tensor content(DataType::uint8, {static_cast<std::int64_t>(size)});
  for (std::span<std::byte> rest = content.mutable_bytes(); !rest.empty();) {
    const ssize_t got = ::read(file.number, rest.data(), rest.size());
    if (got == 0) throw BadRow("the file shrank while it was read");
    if (got < 0 && errno != EINTR) throw BadRow(last_error());
    if (got > 0) rest = rest.subspan(static_cast<std::size_t>(got));
  }
  return content;
}

void replace_file(const std::filesystem::path& path, std::string_view content) {
  // One name, so that killed runs leave no more than one behind.
  const std::filesystem::path target = std::filesystem::weakly_canonical(path);
  const std::filesystem::path draft =
      target.parent_path() / ('.' + target.filename().string() + ".new");
  std::ofstream file(draft, std::ios::binary);
  file << content;
  file.close();
  if (file && ::rename(draft.c_str(), target.c_str()) == 0) return;
  const std::string cause = last_error();
  ::unlink(draft.c_str());
  throw DataError(path, "cannot write it: " + cause);
}

}  // namespace penstock::ops
