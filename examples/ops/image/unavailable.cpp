// What takes the image libraries' place in a build without them. Generated and IDX data need none.
#include <stdexcept>

#include "ops/image/codec.hpp"
#include "ops/image/contact_sheet.hpp"
#include "ops/image/resizer.hpp"
#include "ops/image/tar_reader.hpp"

namespace penstock::ops {
namespace {

std::runtime_error no_images() {
  return std::runtime_error(
      "built without image support, which needs libjpeg-turbo 3, libpng, libexif, zimg and "
      "libarchive; "
      "./dev installs them if conda or micromamba is on PATH");
}

}  // namespace

std::unique_ptr<Codec> open_jpeg(std::span<const std::uint8_t> /*file*/) { throw no_images(); }
std::unique_ptr<Codec> open_png(std::span<const std::uint8_t> /*file*/) { throw no_images(); }
Tensor Orientation::turn(const Pixels& /*stored*/) const { throw no_images(); }
Rect Orientation::stored(Rect part, Size /*whole*/) const noexcept { return part; }

void write_contact_sheet(const std::filesystem::path& /*path*/, const Tensor& /*batch*/) {
  throw no_images();
}

Resizer::Resizer(std::size_t side) : side_(side) { throw no_images(); }
Tensor Resizer::operator()(const Pixels& /*pixels*/, Window /*x*/, Window /*y*/,
                           bool /*mirrored*/) const {
  throw no_images();
}

std::unique_ptr<TarReader> open_tar(const std::filesystem::path& /*path*/) { throw no_images(); }

}  // namespace penstock::ops
