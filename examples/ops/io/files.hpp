// Reading and replacing whole files, and what else the ops need of them.
#pragma once

#include <filesystem>
#include <limits>
#include <stop_token>
#include <string_view>

#include "ops/core/tensor.hpp"

namespace penstock::ops {

/// Owns a file descriptor.
struct Descriptor {
  explicit Descriptor(int opened = -1) noexcept : number(opened) {}
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor();

  int number;
};

/// Replaces a leading ~ or ~USER with that home folder, as a shell does. Throws a DataError for ~
/// if there is no home folder. An unknown ~USER is left as it is.
std::filesystem::path expand_home(const std::filesystem::path& path);

/// errno, in words.
std::string last_error();

/// The bytes that the folder's disk can take and still have 5% or 1 GiB free, whichever is less.
std::uint64_t spare_room(const std::filesystem::path& folder);

inline constexpr std::size_t largest_file = std::size_t{1} << 30U;

/// A file's first `most` bytes, as uint8. Throws BadRow if it cannot be read, is not a regular
/// file, or would give more than largest_file.
Tensor read_file(const char* path, std::size_t most = std::numeric_limits<std::size_t>::max());

/// Opens a regular file for reading, and returns its size. Throws BadRow.
std::uint64_t open_regular(const char* path, Descriptor& file);

/// Fills `out` from this offset of an open file. Throws BadRow.
void read_exactly(int file, std::uint64_t offset, std::span<std::byte> out);

/// Reads `size` bytes at `offset` of an open file. Null if they cannot be read.
std::shared_ptr<const Tensor> read_part(int file, std::uint64_t offset, std::size_t size);

/// A hash of a file's bytes. Throws BadRow if it cannot be read, and Cancelled on `stop`.
std::uint64_t hash_file(const char* path, const std::stop_token& stop = {});

/// Replaces a file's content atomically. Throws a DataError.
void replace_file(const std::filesystem::path& path, std::string_view content);

}  // namespace penstock::ops
