// Stubs for a build without the image libraries. Generated and IDX data need none of them.
#include <stdexcept>

#include "ops/image/codec.hpp"
#include "ops/image/contact_sheet.hpp"
#include "ops/image/resizer.hpp"
#include "ops/io/archive_reader.hpp"
#include "ops/io/csv.hpp"

namespace penstock::ops {
namespace {

using File = std::span<const std::uint8_t>;

std::runtime_error no_images() {
  return std::runtime_error(
      "built without image support, whose libraries meson.options lists; "
      "./dev installs them if conda or micromamba is on PATH");
}

}  // namespace

std::unique_ptr<Codec> open_jpeg(File /*file*/, Samples /*samples*/) { throw no_images(); }
std::unique_ptr<Codec> open_png(File /*file*/, Samples /*samples*/) { throw no_images(); }
std::unique_ptr<Codec> open_webp(File /*file*/, Samples /*samples*/) { throw no_images(); }
std::unique_ptr<Codec> open_gif(File /*file*/, Samples /*samples*/) { throw no_images(); }
std::unique_ptr<Codec> open_tiff(File /*file*/, Samples /*samples*/) { throw no_images(); }
std::unique_ptr<Codec> open_bmp(File /*file*/, Samples /*samples*/) { throw no_images(); }
std::unique_ptr<Codec> open_pnm(File /*file*/, Samples /*samples*/) { throw no_images(); }

Tensor Orientation::turn(const Pixels& /*stored*/) const { throw no_images(); }
Rect Orientation::stored(Rect part, Size /*whole*/) const noexcept { return part; }

void write_contact_sheet(const std::filesystem::path& /*path*/, const Tensor& /*batch*/) {
  throw no_images();
}

Resizer::Resizer(Size size, Interpolation interpolation)
    : size_(size), interpolation_(interpolation) {}
Tensor Resizer::operator()(const Pixels& /*pixels*/, Window /*x*/, Window /*y*/,
                           bool /*mirrored*/) const {
  throw no_images();
}

std::unique_ptr<ArchiveReader> open_tar(const std::filesystem::path& /*path*/, Unread /*unread*/) {
  throw no_images();
}
std::unique_ptr<ArchiveReader> open_zip(const std::filesystem::path& /*path*/) {
  throw no_images();
}

std::string read_text(const std::filesystem::path& /*path*/) { throw no_images(); }
void parse_csv(std::string_view /*text*/, char /*separator*/,
               const std::function<bool(const CsvRecord&)>& /*take*/) {
  throw no_images();
}

}  // namespace penstock::ops
