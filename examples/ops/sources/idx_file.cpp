#include "ops/sources/idx_file.hpp"

#include <array>
#include <string>
#include <utility>
#include <vector>

#include "ops/core/data_error.hpp"
#include "ops/core/text.hpp"

namespace penstock::ops {
namespace {

constexpr std::uint32_t unsigned_bytes = 0x08;
constexpr double best_deflate_ratio = 1032;

bool is_idx_type(std::uint32_t type) {
  return type == 0x08 || type == 0x09 || (type >= 0x0B && type <= 0x0E);
}

}  // namespace

IdxFile::IdxFile(std::filesystem::path path) : path_(std::move(path)), file_(path_) {
  read_header();
}

void IdxFile::read_header() {
  const auto read_number = [this] {
    std::array<std::byte, 4> bytes{};
    if (file_.read(bytes) != bytes.size())
      throw DataError(path_, "the file is too short for an IDX header");
    std::uint32_t number = 0;
    for (const std::byte byte : bytes) number = number << 8U | std::to_integer<std::uint32_t>(byte);
    return number;
  };

  const std::uint32_t magic = read_number();
  const std::uint32_t type = magic >> 8U;
  const std::uint32_t rank = magic & 0xFFU;
  if (!is_idx_type(type) || rank == 0 || rank > Shape::max_rank) {
    throw DataError(path_,
                    formatted("wrong magic number {:#010x}: {}", magic,
                              magic >> 16U == 0x1F8B ? "it was gzipped twice" : "not an IDX file"));
  }
  if (type != unsigned_bytes) {
    throw DataError(
        path_,
        formatted("magic number {:#010x} names an element type other than unsigned byte", magic));
  }

  std::vector<std::int64_t> sizes;
  double bytes = 1;
  while (sizes.size() < rank) {
    sizes.push_back(read_number());
    bytes *= static_cast<double>(sizes.back());
  }
  const std::string text =
      joined(sizes, [](std::int64_t size) { return std::to_string(size); }, " x ");
  if (bytes == 0) throw DataError(path_, "the header's sizes, " + text + ", leave no data");
  const std::uintmax_t file_size = std::filesystem::file_size(path_);
  if (bytes > static_cast<double>(file_size) * (file_.is_packed() ? best_deflate_ratio : 1)) {
    throw DataError(path_,
                    formatted("the file is too short, at {} bytes, for the sizes in its header, {}",
                              file_size, text));
  }
  shape_ = Shape(sizes);
}

Tensor IdxFile::read() {
  const std::string promised = std::to_string(shape_.elements());
  try {
    Tensor data(DataType::uint8, shape_);  // its pages are not touched until they are read into
    if (const std::size_t count = file_.read(data.mutable_bytes()); count != shape_.elements()) {
      throw DataError(
          path_,
          formatted(
              "the file is too short: it has {} of the {} bytes of data that its header promises",
              count, promised));
    }
    // This also makes zlib reach the checksum.
    if (std::array<std::byte, 1> more{}; file_.read(more) != 0) {
      throw DataError(path_, "the file has more than the " + promised +
                                 " bytes of data that its header promises");
    }
    return data;
  } catch (const std::bad_alloc&) {
    throw DataError(path_, "the header's size of " + promised + " bytes does not fit in memory");
  }
}

}  // namespace penstock::ops
