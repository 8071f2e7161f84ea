// Compresses standard input to standard output on every core. Each block is a gzip member.
#include <zlib.h>

#include <cstdio>
#include <penstock/penstock.hpp>
#include <print>
#include <system_error>
#include <vector>

using Block = std::vector<Bytef>;

Block compressed(Block block) {
  z_stream zip{};
  if (deflateInit2(&zip, Z_DEFAULT_COMPRESSION, Z_DEFLATED, 16 + MAX_WBITS, 8, 0) != Z_OK)
    throw std::bad_alloc();
  const std::unique_ptr<z_stream, decltype(&deflateEnd)> owner(&zip, deflateEnd);
  Block member(deflateBound(&zip, block.size()));
  zip.next_in = block.data();
  zip.avail_in = static_cast<uInt>(block.size());
  zip.next_out = member.data();
  zip.avail_out = static_cast<uInt>(member.size());
  if (deflate(&zip, Z_FINISH) != Z_STREAM_END) throw std::runtime_error("zlib failed");
  member.resize(zip.total_out);
  return member;
}

void require(bool worked, const char* what) {
  if (!worked) throw std::system_error(errno, std::generic_category(), what);
}

int main() try {
  const std::size_t workers = std::max(std::thread::hardware_concurrency(), 1U);
  penstock::Queue<Block> blocks(workers);
  penstock::Connector<Block> members(workers, 1, 2, penstock::Deal::on_demand);
  penstock::TaskGroup group;
  map_ordered(group, blocks, members, compressed);
  group.spawn("reader", [&] {
    do {
      Block block(1U << 20U);
      block.resize(std::fread(block.data(), 1, block.size(), stdin));
      require(std::ferror(stdin) == 0, "reading");
      if (blocks.push(std::move(block)) != penstock::Status::ok) return;
    } while (std::feof(stdin) == 0);
    blocks.close();
  });
  for (const Block& member : members.consumer(0))
    require(std::fwrite(member.data(), 1, member.size(), stdout) == member.size(), "writing");
  require(std::fflush(stdout) == 0, "writing");
  group.join();
} catch (const std::exception& error) {
  std::println(stderr, "{}", error.what());
  return 1;
}
