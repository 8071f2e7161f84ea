#include "ops/cache/stores/lmdb_index.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <utility>
#include <vector>

namespace penstock::ops {
namespace {

using Bytes = std::span<const std::byte>;
using Number = std::uint64_t;

constexpr Number none = ~Number{0};
constexpr std::uint16_t branch_page = 1, leaf_page = 2, value_page = 4;
constexpr std::uint16_t large_value = 1, integer_keys = 8, deepest = 32;

struct PageHeader {
  Number number;
  Number transaction;  // the one that wrote the page; only in the format of 1.0
  std::uint16_t unused, kind;
  // A large value's page count; or the end of the offsets, and the start of the nodes.
  std::uint32_t extent;
};

struct NodeHeader {
  std::uint32_t size;  // of its value; in a branch, this and `flags` are a page's number
  std::uint16_t flags, key_size;
};

struct Tree {
  std::uint32_t page_size;  // set only in the free list's tree
  std::uint16_t flags, depth;
  Number counts[4], root;
};

// LMDB's meta page. Pages 0 and 1 each hold one, and the newer has the trees' current roots.
struct MetaPage {
  std::uint32_t magic, version;
  Number address, map_size;
  Tree free_list, table;
  Number last_page, transaction;
};

constexpr std::uint32_t lmdb_magic = 0xBEEFC0DE;

void require(bool is_sound, const char* sign = "its index is broken") {
  if (!is_sound) throw IndexDamage(sign);
}

template <class T>
T at(Bytes bytes, std::size_t offset) {
  require(offset + sizeof(T) <= bytes.size());
  T value;
  std::memcpy(&value, &bytes[offset], sizeof value);
  return value;
}

// What differs between the formats.
struct Geometry {
  explicit Geometry(LmdbFormat format) : is_1_0(format == LmdbFormat::of_1_0) {}

  PageHeader header_of(Bytes page) const {
    if (is_1_0) return at<PageHeader>(page, 0);
    return {at<Number>(page, 0), 0, 0, at<std::uint16_t>(page, 10), at<std::uint32_t>(page, 12)};
  }
  bool is_large(std::size_t size) const {
    return sizeof(NodeHeader) + sizeof(Number) + size > (page_size - header_size) / 2 - 2;
  }
  Number pages_for(std::size_t size) const { return (header_size + size - 1) / page_size + 1; }

  bool is_1_0;
  std::size_t header_size = is_1_0 ? 24 : 16;
  std::size_t offset_base = is_1_0 ? header_size : 0;  // what a page's offsets count from
  std::size_t page_size =
      std::min<std::size_t>(static_cast<std::size_t>(::getpagesize()), is_1_0 ? 65'536 : 32'768);
};

Number file_size(int file) {
  struct stat facts{};
  ::fstat(file, &facts);
  return static_cast<Number>(facts.st_size);
}

void read_at(int file, Number offset, std::span<std::byte> out) {
  require(::pread(file, out.data(), out.size(), static_cast<off_t>(offset)) == std::ssize(out),
          "its file is cut short or cannot be read");
}

// Walks the trees and claims each page once, which rules out cycles and pages with two uses.
class Walk {
 public:
  Walk(int file, Geometry geometry, const MetaPage& head,
       const std::function<void(LmdbValue)>& found)
      : file_(file), geometry_(geometry), head_(head), found_(found), used_(head.last_page + 1) {
    claim(0, 2);
  }

  void tree(const Tree& which) {
    is_free_list_ = &which == &head_.free_list;
    require(which.depth <= deepest && (which.root == none) == (which.depth == 0));
    if (which.root != none)
      page(which.root, which.depth, 0, is_free_list_ ? head_.transaction : none);
  }

 private:
  struct Node {
    Number key, child;
  };

  void claim(Number first, Number count) {
    require(first < used_.size() && count <= used_.size() - first);
    for (Number number = first; number < first + count; ++number) {
      require(!used_[number]);
      used_[number] = true;
    }
  }

  // Checks the subtree at page `number`, whose keys must lie from `least` to `most`.
  void page(Number number, unsigned height, Number least, Number most) {
    claim(number, 1);
    std::vector<std::byte> bytes(geometry_.page_size);
    read_at(file_, number * geometry_.page_size, bytes);
    const bool is_leaf = height == 1;
    const std::vector<Node> nodes = nodes_of(bytes, number, is_leaf);
    require(nodes.size() >= (is_leaf || is_free_list_ ? 1U : 2U));
    for (std::size_t i = 0; i < nodes.size(); ++i) {
      // A branch page ignores its first key.
      const Number key = is_leaf || i != 0 ? nodes[i].key : least;
      const bool is_last = i + 1 == nodes.size();
      require(least <= key && key <= most && (is_last || key < nodes[i + 1].key));
      if (!is_leaf) page(nodes[i].child, height - 1, key, is_last ? most : nodes[i + 1].key - 1);
    }
  }

  std::vector<Node> nodes_of(Bytes bytes, Number number, bool is_leaf) {
    const PageHeader header = geometry_.header_of(bytes);
    const std::size_t offsets_end = geometry_.offset_base + (header.extent & 0xFFFFU);
    std::size_t filled = geometry_.offset_base + (header.extent >> 16U);
    require(header.number == number && header.transaction <= head_.transaction &&
            header.kind == (is_leaf ? leaf_page : branch_page) && offsets_end % 2 == 0 &&
            offsets_end <= filled);

    std::vector<Node> nodes;
    std::vector<std::pair<std::size_t, std::size_t>> spans;
    for (std::size_t offset = geometry_.header_size; offset < offsets_end; offset += 2) {
      const std::size_t start = geometry_.offset_base + at<std::uint16_t>(bytes, offset);
      const auto node = at<NodeHeader>(bytes, start);
      require(node.key_size == sizeof(Number) || (!is_leaf && nodes.empty() && node.key_size == 0));
      const Number key = node.key_size == 0 ? 0 : at<Number>(bytes, start + sizeof node);
      nodes.push_back(
          {is_free_list_ ? key : std::byteswap(key), node.size | Number{node.flags} << 32U});
      std::size_t end = start + sizeof node + node.key_size;
      if (is_leaf)
        end += value(node, bytes.subspan(end),
                     {nodes.back().key, number * geometry_.page_size + end, node.size});
      spans.emplace_back(start, end + end % 2);
    }
    std::ranges::sort(spans);
    for (const auto& [start, end] : spans) {
      require(start == filled);
      filled = end;
    }
    require(filled == bytes.size());
    return nodes;
  }

  // Checks a leaf's value, and returns the bytes of `rest` that it takes. `place` locates `rest`.
  std::size_t value(const NodeHeader& node, Bytes rest, LmdbValue place) {
    // A list of free pages may have shrunk in place, and still be on overflow pages.
    require(node.flags == (geometry_.is_large(node.size) ? large_value : 0) ||
            (is_free_list_ && node.flags == large_value));
    std::size_t length = node.size;
    if (node.flags == 0) {
      require(node.size <= rest.size());
      if (is_free_list_) free_pages(rest.first(node.size));
    } else {
      place.offset = claim_overflow_pages(node.size, rest) + geometry_.header_size;
      length = (geometry_.is_1_0 ? 3 : 1) * sizeof(Number);
    }
    if (found_ && !is_free_list_) found_(place);
    return length;
  }

  // Claims a large value's overflow pages, and returns the first one's offset. `reference` has that
  // page's number and, from LMDB 1.0, a transaction and a page count.
  Number claim_overflow_pages(std::size_t size, Bytes reference) {
    const auto first = at<Number>(reference, 0);
    Number pages = geometry_.pages_for(size);
    claim(first, pages);
    const Number offset = first * geometry_.page_size;
    require(offset + pages * geometry_.page_size <= size_, "its file is cut short");
    if (is_free_list_) {
      std::vector<std::byte> bytes(geometry_.header_size + size);
      read_at(file_, offset, bytes);
      const PageHeader header = geometry_.header_of(bytes);
      require(header.number == first && header.kind == value_page && header.extent >= pages &&
              header.transaction <= head_.transaction);
      if (header.extent > pages) claim(first + pages, header.extent - pages);
      pages = header.extent;
      free_pages(Bytes(bytes).subspan(geometry_.header_size));
    }
    require(!geometry_.is_1_0 ||
            (at<Number>(reference, 8) <= head_.transaction && at<Number>(reference, 16) == pages));
    return offset;
  }

  // Claims the pages in a free-list record: a count, then page numbers in descending order.
  void free_pages(Bytes list) {
    Number before = none;
    for (Number i = 0, count = at<Number>(list, 0); i < count; ++i) {
      const auto number = at<Number>(list, (i + 1) * sizeof(Number));
      require(number < before);
      before = number;
      claim(number, 1);
    }
  }

  int file_;
  Number size_ = file_size(file_);
  Geometry geometry_;
  const MetaPage& head_;
  const std::function<void(LmdbValue)>& found_;
  std::vector<bool> used_;
  bool is_free_list_ = false;
};

}  // namespace

LmdbFormat lmdb_format_of(int file, LmdbFormat otherwise) {
  for (const LmdbFormat format : {LmdbFormat::of_0_9, LmdbFormat::of_1_0}) {
    MetaPage head{};
    const auto offset = static_cast<off_t>(Geometry(format).header_size);
    if (::pread(file, &head, sizeof head, offset) > 0 && head.magic == lmdb_magic &&
        head.version == std::to_underlying(format))
      return format;
  }
  return otherwise;
}

void check_lmdb_index(int file, LmdbFormat format, const std::function<void(LmdbValue)>& found) {
  if (file_size(file) == 0) return;
  const Geometry geometry(format);
  std::array<MetaPage, 2> heads{};
  for (Number page = 0; page < heads.size(); ++page) {
    MetaPage& head = heads[page];
    read_at(file, page * geometry.page_size + geometry.header_size,
            std::as_writable_bytes(std::span(&head, 1)));
    require(head.magic == lmdb_magic && head.free_list.page_size == geometry.page_size &&
            head.free_list.flags == integer_keys && head.table.flags == 0 &&
            head.transaction < none / 2);
    // The last pages may be free ones that were never written.
    require(head.last_page / 2 <= file_size(file) / geometry.page_size, "its file is cut short");
  }
  const Number newest = std::max(heads[0].transaction, heads[1].transaction);
  const MetaPage& head = heads[newest % 2];
  require(head.transaction == newest &&
          (newest == 0 || heads[0].transaction != heads[1].transaction));
  Walk walk(file, geometry, head, found);
  walk.tree(head.free_list);
  walk.tree(head.table);
}

void check_lmdb_value(Bytes value, LmdbFormat format) {
  const Geometry geometry(format);
  if (!geometry.is_large(value.size())) return;
  const PageHeader header =
      geometry.header_of({value.data() - geometry.header_size, geometry.header_size});
  require(header.kind == value_page && header.extent == geometry.pages_for(value.size()));
}

}  // namespace penstock::ops
