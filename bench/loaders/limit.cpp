// The limit for an image loader: reading each file and decoding the region needed, on all cores,
// and nothing else. It shares no decoding code with the ops.
//
// With memcpy it is the limit for a cache: copying as many finished images into batches.
//
// usage: loader-limit FOLDER centre|augment|memcpy       Prints images a second.
#include <png.h>
#include <turbojpeg.h>

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstdio>
#include <cstring>
#include <vector>

#include "contest/contest.hpp"
#include "contest/threads.hpp"
#include "ops/core/cores.hpp"
#include "ops/image/image_transform.hpp"
#include "ops/sources/image_folder.hpp"

namespace penstock::bench {
namespace {

constexpr std::size_t side = 224;

void decode_png(std::span<const std::uint8_t> file, std::vector<std::uint8_t>& out) {
  png_image image{};
  image.version = PNG_IMAGE_VERSION;
  check(png_image_begin_read_from_memory(&image, file.data(), file.size()) != 0, "a PNG's header");
  image.format = PNG_FORMAT_RGB;
  out.resize(std::max<std::size_t>(out.size(), PNG_IMAGE_SIZE(image)));
  check(png_image_finish_read(&image, nullptr, out.data(), 0, nullptr) != 0, "a PNG");
}

// At the smallest scale that leaves the crop as large as the result.
void decode_jpeg(tjhandle jpeg, std::span<const std::uint8_t> file, ops::Random* random,
                 std::vector<std::uint8_t>& out) {
  check(tj3DecompressHeader(jpeg, file.data(), file.size()) == 0, "a JPEG's header");
  const auto width = static_cast<std::size_t>(tj3Get(jpeg, TJPARAM_JPEGWIDTH));
  const auto height = static_cast<std::size_t>(tj3Get(jpeg, TJPARAM_JPEGHEIGHT));
  const std::size_t square = std::min(width, height) * side / 256;
  const ops::Rect crop =
      random != nullptr ? ops::draw_crop({width, height}, *random)
                        : ops::Rect{(width - square) / 2, (height - square) / 2, square, square};
  const std::size_t shrink =
      std::bit_floor(std::clamp<std::size_t>(std::min(crop.width, crop.height) / side, 1, 8));
  const auto shrunk = [=](std::size_t length) { return static_cast<int>(length / shrink); };
  const int sampling = tj3Get(jpeg, TJPARAM_SUBSAMP);
  const int spare =
      sampling < 0 ? 0 : shrunk(crop.x) % shrunk(static_cast<std::size_t>(tjMCUWidth[sampling]));
  const tjregion region{shrunk(crop.x) - spare, shrunk(crop.y), shrunk(crop.width) + spare,
                        shrunk(crop.height)};
  out.resize(std::max(out.size(), width * height * 3 / shrink));
  check(tj3SetScalingFactor(jpeg, {1, static_cast<int>(shrink)}) == 0 &&
            tj3SetCroppingRegion(jpeg, sampling < 0 ? TJUNCROPPED : region) == 0 &&
            tj3Decompress8(jpeg, file.data(), file.size(), out.data(), 0, TJPF_RGB) == 0,
        tj3GetErrorStr(jpeg));
}

double images_a_second(const ops::ImageFolder& folder, bool augment) {
  constexpr std::uint64_t epochs = 3;
  std::atomic<std::uint64_t> next{0};
  const double took = race(ops::usable_cores(), [&](std::size_t me) {
    const std::unique_ptr<void, void (*)(tjhandle)> jpeg(tj3Init(TJINIT_DECOMPRESS), tj3Destroy);
    ops::Random random(me);
    std::vector<std::uint8_t> out;
    for (std::uint64_t number = 0; (number = next++) < epochs * folder.size();) {
      ops::TensorRow row;
      folder.load(number % folder.size(), row);
      const auto file = row[0].values<std::uint8_t>();
      file[0] == 0xFF ? decode_jpeg(jpeg.get(), file, augment ? &random : nullptr, out)
                      : decode_png(file, out);
    }
  });
  return static_cast<double>(epochs * folder.size()) / took;
}

double copies_a_second(std::size_t images) {
  constexpr std::size_t bytes = side * side * 3;
  constexpr std::size_t batch = 64;
  constexpr std::size_t copies = 50'000;
  const std::vector<char> all(images * bytes, 1);
  const double took = race(ops::usable_cores(), [&](std::size_t me) {
    ops::Random random(me);
    std::vector<char> out(batch * bytes);
    for (std::size_t i = 0; i < copies; ++i)
      std::memcpy(&out[i % batch * bytes], &all[random.below(images) * bytes], bytes);
    check(std::ranges::count(out, 1) == std::ssize(out), "the copies");
  });
  return static_cast<double>(copies * ops::usable_cores()) / took;
}

}  // namespace
}  // namespace penstock::bench

int main(int argc, char** argv) try {
  if (argc != 3) throw std::invalid_argument("usage: loader-limit FOLDER centre|augment|memcpy");
  const penstock::ops::ImageFolder folder(argv[1]);
  const std::string_view mode = argv[2];
  std::printf("%f\n", mode == "memcpy"
                          ? penstock::bench::copies_a_second(folder.size())
                          : penstock::bench::images_a_second(folder, mode == "augment"));
} catch (const std::exception& error) {
  (void)std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
