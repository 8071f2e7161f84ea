#include "ops/cache/lmdb_index.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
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
  std::uint16_t unused, kind;
  std::uint32_t extent;  // a value's pages; or the end of the offsets, and the start of the nodes
};

struct NodeHeader {
  std::uint32_t size;  // of its value; in a branch, this and `flags` are a page's number
  std::uint16_t flags, key_size;
};

std::size_t page_size() {
  return std::min<std::size_t>(static_cast<std::size_t>(::getpagesize()), 32'768);
}

bool is_large(std::size_t size) {
  return sizeof(NodeHeader) + sizeof(Number) + size > (page_size() - sizeof(PageHeader)) / 2 - 2;
}

Number pages_for(std::size_t size) { return (sizeof(PageHeader) + size - 1) / page_size() + 1; }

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

Number file_size(int file) {
  struct stat facts{};
  ::fstat(file, &facts);
  return static_cast<Number>(facts.st_size);
}

void read(int file, Number page, std::span<std::byte> out) {
  require(::pread(file, out.data(), out.size(), static_cast<off_t>(page * page_size())) ==
              std::ssize(out),
          "its file is cut short or cannot be read");
}

// Visits each page once, so it ends, and no page has two uses.
class Walk {
 public:
  Walk(int file, const LmdbHeads::Head& head)
      : file_(file), head_(head), used_(head.last_page + 1) {
    claim(0, 2);
  }

  void tree(const LmdbHeads::Tree& which) {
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

  // Its keys must lie from `least` to `most`.
  void page(Number number, unsigned height, Number least, Number most) {
    claim(number, 1);
    std::vector<std::byte> bytes(page_size());
    read(file_, number, bytes);
    const bool is_leaf = height == 1;
    const std::vector<Node> nodes = nodes_of(bytes, number, is_leaf);
    require(nodes.size() >= (is_leaf || is_free_list_ ? 1U : 2U));
    for (std::size_t i = 0; i < nodes.size(); ++i) {
      const Number key = is_leaf || i != 0 ? nodes[i].key : least;  // a branch ignores its first
      const bool is_last = i + 1 == nodes.size();
      require(least <= key && key <= most && (is_last || key < nodes[i + 1].key));
      if (!is_leaf) page(nodes[i].child, height - 1, key, is_last ? most : nodes[i + 1].key - 1);
    }
  }

  std::vector<Node> nodes_of(Bytes bytes, Number number, bool is_leaf) {
    const auto header = at<PageHeader>(bytes, 0);
    const std::size_t offsets_end = header.extent & 0xFFFFU;
    std::size_t filled = header.extent >> 16U;
    require(header.number == number && header.kind == (is_leaf ? leaf_page : branch_page) &&
            offsets_end % 2 == 0 && offsets_end <= filled);

    std::vector<Node> nodes;
    std::vector<std::pair<std::size_t, std::size_t>> spans;
    for (std::size_t offset = sizeof header; offset < offsets_end; offset += 2) {
      const std::size_t start = at<std::uint16_t>(bytes, offset);
      const auto node = at<NodeHeader>(bytes, start);
      require(node.key_size == sizeof(Number) || (!is_leaf && nodes.empty() && node.key_size == 0));
      const Number key = node.key_size == 0 ? 0 : at<Number>(bytes, start + sizeof node);
      nodes.push_back(
          {is_free_list_ ? key : std::byteswap(key), node.size | Number{node.flags} << 32U});
      std::size_t end = start + sizeof node + node.key_size;
      if (is_leaf) end += value(node, bytes.subspan(end));
      spans.emplace_back(start, end + end % 2);
    }
    std::ranges::sort(spans);
    for (const auto& [start, end] : spans) require(std::exchange(filled, end) == start);
    require(filled == bytes.size());
    return nodes;
  }

  // Returns how much of `rest` it takes.
  std::size_t value(const NodeHeader& node, Bytes rest) {
    // A list of free pages may have shrunk where it lies.
    require(node.flags == (is_large(node.size) ? large_value : 0) ||
            (is_free_list_ && node.flags == large_value));
    if (node.flags == 0) {
      require(node.size <= rest.size());
      if (is_free_list_) free_pages(rest.first(node.size));
      return node.size;
    }
    const auto first = at<Number>(rest, 0);
    const Number pages = pages_for(node.size);
    claim(first, pages);
    require((first + pages) * page_size() <= size_, "its file is cut short");
    if (is_free_list_) {
      std::vector<std::byte> bytes(sizeof(PageHeader) + node.size);
      read(file_, first, bytes);
      const auto header = at<PageHeader>(bytes, 0);
      require(header.number == first && header.kind == value_page && header.extent >= pages);
      if (header.extent > pages) claim(first + pages, header.extent - pages);
      free_pages(Bytes(bytes).subspan(sizeof header));
    }
    return sizeof first;
  }

  // A count, then numbers that descend.
  void free_pages(Bytes list) {
    Number before = none;
    for (Number i = 0, count = at<Number>(list, 0); i < count; ++i) {
      const auto number = at<Number>(list, (i + 1) * sizeof(Number));
      require(number < std::exchange(before, number));
      claim(number, 1);
    }
  }

  int file_;
  Number size_ = file_size(file_);
  const LmdbHeads::Head& head_;
  std::vector<bool> used_;
  bool is_free_list_ = false;
};

}  // namespace

LmdbHeads::LmdbHeads(int file) : file_(file) {
  // LMDB makes an empty file anew, and refuses one that has too few heads.
  for (Number page = 0; page < 2 && page * page_size() < file_size(file); ++page) {
    Head& head = heads_[page];
    read(file, page, std::as_writable_bytes(std::span(&head, 1)));
    require(head.free_list.page_size == page_size() && head.free_list.flags == integer_keys &&
            head.table.flags == 0 && head.transaction < none / 2);
    // The last pages may be free ones that were never written.
    require(head.last_page / 2 <= file_size(file) / page_size(), "its file is cut short");
  }
}

void LmdbHeads::check_trees(std::uint64_t transaction) const {
  const Head& head = heads_[transaction % 2];
  require(head.transaction == transaction);
  Walk walk(file_, head);
  walk.tree(head.free_list);
  walk.tree(head.table);
}

void check_lmdb_value(Bytes value) {
  if (!is_large(value.size())) return;
  const auto header = at<PageHeader>({value.data() - sizeof(PageHeader), sizeof(PageHeader)}, 0);
  require(header.kind == value_page && header.extent == pages_for(value.size()));
}

}  // namespace penstock::ops
