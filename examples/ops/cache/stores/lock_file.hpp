// LockFile: locks on single bytes of a file, among the processes and LockFiles of one machine.
//
// These are open file description (OFD) locks, which name no process, so containers may share them,
// and a read-only mount can take shared ones. The kernel frees them when their process dies. A
// forked child holds none of them. Errors are std::system_error.
#pragma once

#include <filesystem>

namespace penstock::ops {

class LockFile {
 public:
  enum class Kind { shared, exclusive };

  /// `flags` are open()'s. An exclusive lock needs O_RDWR.
  LockFile(const std::filesystem::path& path, int flags);
  LockFile(const LockFile&) = delete;
  LockFile& operator=(const LockFile&) = delete;
  ~LockFile();

  /// If this LockFile already holds the byte's lock, both calls convert it to `kind`.
  void lock(int byte, Kind kind) const;
  bool try_lock(int byte, Kind kind) const;
  void unlock(int byte) const noexcept;

  int descriptor() const noexcept { return descriptor_; }

 private:
  int descriptor_ = -1;
};

/// Holds one byte's lock for as long as it lives.
class ByteLock {
 public:
  ByteLock(const LockFile& file, int byte, LockFile::Kind kind) : file_(file), byte_(byte) {
    file.lock(byte, kind);
  }
  ByteLock(const ByteLock&) = delete;
  ByteLock& operator=(const ByteLock&) = delete;
  ~ByteLock() { file_.unlock(byte_); }

 private:
  const LockFile& file_;
  int byte_;
};

}  // namespace penstock::ops
