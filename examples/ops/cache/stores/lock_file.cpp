#include "ops/cache/stores/lock_file.hpp"

#include <fcntl.h>
#include <pthread.h>
#include <unistd.h>

#include <cerrno>
#include <mutex>
#include <set>
#include <system_error>

namespace penstock::ops {
namespace {

// A child shares its parent's open files, and would keep their locks after the parent has died.
struct OpenLockFiles {
  OpenLockFiles();

  // Points the descriptors at /dev/null. They stay open, since the child's copies of the LockFiles
  // may yet close them.
  void give_up_in_child() {
    const int nothing = ::open("/dev/null", O_RDONLY | O_CLOEXEC);
    for (const int descriptor : descriptors) ::dup3(nothing, descriptor, O_CLOEXEC);
    ::close(nothing);
    mutex.unlock();
  }

  std::mutex mutex;  // held across a fork
  std::set<int> descriptors;
};

// Never destroyed, since threads may outlast main().
OpenLockFiles& open_lock_files() {
  static auto* const files = new OpenLockFiles;
  return *files;
}

// Constructed at startup, so that no fork finds the registry half constructed.
[[maybe_unused]] const OpenLockFiles& made_early = open_lock_files();

OpenLockFiles::OpenLockFiles() {
  pthread_atfork([] { open_lock_files().mutex.lock(); }, [] { open_lock_files().mutex.unlock(); },
                 [] { open_lock_files().give_up_in_child(); });
}

// Returns errno, or 0.
int set_lock(int descriptor, int command, int byte, int type) noexcept {
  struct flock range{};
  range.l_type = static_cast<short>(type);
  range.l_start = byte;
  range.l_len = 1;
  while (::fcntl(descriptor, command, &range) != 0) {
    if (errno != EINTR) return errno;
  }
  return 0;
}

int lock_type(LockFile::Kind kind) noexcept {
  return kind == LockFile::Kind::shared ? F_RDLCK : F_WRLCK;
}

}  // namespace

LockFile::LockFile(const std::filesystem::path& path, int flags) {
  OpenLockFiles& files = open_lock_files();
  const std::lock_guard lock(files.mutex);
  descriptor_ = ::open(path.c_str(), flags | O_CLOEXEC, 0666);
  if (descriptor_ < 0) throw std::system_error(errno, std::generic_category());
  files.descriptors.insert(descriptor_);
}

LockFile::~LockFile() {
  OpenLockFiles& files = open_lock_files();
  const std::lock_guard lock(files.mutex);
  files.descriptors.erase(descriptor_);
  ::close(descriptor_);
}

void LockFile::lock(int byte, Kind kind) const {
  const int error = set_lock(descriptor_, F_OFD_SETLKW, byte, lock_type(kind));
  if (error != 0) throw std::system_error(error, std::generic_category(), "cannot lock the cache");
}

bool LockFile::try_lock(int byte, Kind kind) const {
  const int error = set_lock(descriptor_, F_OFD_SETLK, byte, lock_type(kind));
  if (error == 0 || error == EAGAIN || error == EACCES) return error == 0;
  throw std::system_error(error, std::generic_category(), "cannot lock the cache");
}

void LockFile::unlock(int byte) const noexcept {
  set_lock(descriptor_, F_OFD_SETLK, byte, F_UNLCK);
}

}  // namespace penstock::ops
