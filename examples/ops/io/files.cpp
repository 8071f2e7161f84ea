#include "ops/io/files.hpp"

#include <fcntl.h>
#include <pwd.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdlib>
#include <fstream>
#include <penstock/status.hpp>
#include <system_error>

#include "ops/core/data_error.hpp"
#include "ops/core/random.hpp"

namespace penstock::ops {

std::uint64_t open_regular(const char* path, Descriptor& file) {
  // Without O_NONBLOCK, opening a pipe would wait for its writer.
  file.number = ::open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  struct stat facts{};
  if (file.number < 0 || ::fstat(file.number, &facts) != 0) {
    if (errno == EMFILE || errno == ENFILE || errno == ENOMEM)  // not this file's fault
      throw std::system_error(errno, std::generic_category(), path);
    throw BadRow(last_error());
  }
  if (!S_ISREG(facts.st_mode)) throw BadRow("not a regular file");
  return static_cast<std::uint64_t>(facts.st_size);
}

void read_exactly(int file, std::uint64_t offset, std::span<std::byte> out) {
  for (std::size_t done = 0; done < out.size();) {
    const ssize_t got =
        ::pread(file, &out[done], out.size() - done, static_cast<off_t>(offset + done));
    if (got == 0) throw BadRow("the file shrank while it was read");
    if (got < 0 && errno != EINTR) throw BadRow(last_error());
    if (got > 0) done += static_cast<std::size_t>(got);
  }
}

Descriptor::~Descriptor() {
  if (number >= 0) ::close(number);
}

std::filesystem::path expand_home(const std::filesystem::path& path) {
  const std::string& text = path.native();
  if (!text.starts_with('~')) return path;
  const std::size_t end = std::min(text.find('/'), text.size());
  const std::string user = text.substr(1, end - 1);
  if (const char* const home = std::getenv("HOME"); user.empty() && home != nullptr)
    return home + text.substr(end);
  passwd entry{};
  passwd* found = nullptr;
  std::array<char, 16'384> strings{};
  if (user.empty()) {
    ::getpwuid_r(::getuid(), &entry, strings.data(), strings.size(), &found);
    if (found == nullptr) throw DataError(path, "there is no home folder; set HOME");
  } else {
    ::getpwnam_r(user.c_str(), &entry, strings.data(), strings.size(), &found);
  }
  return found != nullptr ? found->pw_dir + text.substr(end) : text;
}

std::string last_error() { return std::generic_category().message(errno); }

std::uint64_t spare_room(const std::filesystem::path& folder) {
  const std::filesystem::space_info disk = std::filesystem::space(folder);
  return disk.available - std::min({disk.available, disk.capacity / 20, std::uintmax_t{1} << 30U});
}

Tensor read_file(const char* path, std::size_t most) {
  Descriptor file;
  const std::size_t size = std::min(open_regular(path, file), most);
  if (size > largest_file) throw BadRow("the file is larger than the limit of 1 GiB");
  Tensor content(DataType::uint8, {static_cast<std::int64_t>(size)});
  read_exactly(file.number, 0, content.mutable_bytes());
  return content;
}

std::shared_ptr<const Tensor> read_part(int file, std::uint64_t offset, std::size_t size) {
  auto part = std::make_shared<Tensor>(DataType::uint8, Shape{static_cast<std::int64_t>(size)});
  const ssize_t got = ::pread(file, part->mutable_bytes().data(), size, static_cast<off_t>(offset));
  return std::cmp_equal(got, size) ? part : nullptr;
}

std::uint64_t hash_file(const char* path, const std::stop_token& stop) {
  constexpr std::size_t block_size = std::size_t{1} << 17U;  // stored caches depend on it
  Descriptor file;
  const std::uint64_t size = open_regular(path, file);
  std::uint64_t left = size;
  const auto block = std::make_unique_for_overwrite<std::byte[]>(std::min(left, block_size));
  std::uint64_t hash = 0;
  while (left != 0) {
    if (stop.stop_requested()) throw Cancelled();
    const std::span part(block.get(), std::min(left, block_size));
    read_exactly(file.number, size - left, part);
    hash = mix(hash, XXH3_64bits(part.data(), part.size()));
    left -= part.size();
  }
  return hash;
}

void replace_file(const std::filesystem::path& path, std::string_view content) {
  // The temporary file has a fixed name, so that killed runs leave no more than one behind.
  const std::filesystem::path target = std::filesystem::weakly_canonical(path);
  const std::filesystem::path draft =
      target.parent_path() / ('.' + target.filename().string() + ".new");
  std::ofstream file(draft, std::ios::binary);
  file << content;
  file.close();
  // Without the sync, a power cut could leave the new name on an empty file.
  Descriptor written;
  if (file) written.number = ::open(draft.c_str(), O_WRONLY | O_CLOEXEC);
  if (file && ::fdatasync(written.number) == 0 && ::rename(draft.c_str(), target.c_str()) == 0)
    return;
  const std::string cause = last_error();
  ::unlink(draft.c_str());
  throw DataError(path, "cannot write it: " + cause);
}

}  // namespace penstock::ops
