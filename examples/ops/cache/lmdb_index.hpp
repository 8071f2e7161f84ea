// Checks of an LMDB file's own pages. LMDB trusts them, so a damaged one can crash or hang it.
//
// They know LMDB's data format 1 on a 64-bit machine, with one plain table whose keys are
// big-endian 64-bit numbers. Each throws IndexDamage.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <stdexcept>

namespace penstock::ops {

class IndexDamage : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// The two first pages of a file, which say where its trees begin.
class LmdbHeads {
 public:
  /// Checks what LMDB relies on as it opens the file, which may be empty.
  explicit LmdbHeads(int file);

  /// Checks every page of the table and of the free list, but not the pages of large values. The
  /// heads must have been read with no commit under way, in a read transaction that still lasts.
  void check_trees(std::uint64_t transaction) const;

  struct Tree {
    std::uint32_t page_size;  // in the free list's
    std::uint16_t flags, depth;
    std::uint64_t counts[4], root;
  };
  struct Head {
    std::uint64_t page_header[2];
    std::uint32_t magic, version;
    std::uint64_t address, map_size;
    Tree free_list, table;
    std::uint64_t last_page, transaction;
  };

 private:
  int file_;
  Head heads_[2]{};
};

/// For a value that LMDB has just found, before it is replaced or deleted: that is when LMDB
/// believes what a large value's own first page says of its length.
void check_lmdb_value(std::span<const std::byte> value);

}  // namespace penstock::ops
