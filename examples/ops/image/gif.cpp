// GIF, through giflib.
#include <gif_lib.h>

#include <algorithm>
#include <array>
#include <string>

#include "ops/core/data_error.hpp"
#include "ops/image/codec.hpp"

namespace penstock::ops {
namespace {

class GifReader {
 public:
  explicit GifReader(std::span<const std::uint8_t> file) : rest_(file) {
    int error = 0;
    gif_.reset(DGifOpen(this, read, &error));
    if (!gif_) fail(error);
  }
  GifReader(const GifReader&) = delete;
  GifReader& operator=(const GifReader&) = delete;

  /// The first frame's palette indices, on the logical screen, enlarged if the frame overhangs.
  std::unique_ptr<WholeImage> first_frame() {
    skip_to_frame();
    const auto count = [](GifWord number) { return static_cast<std::size_t>(number); };
    const GifImageDesc& place = gif_->Image;
    const Rect frame{count(place.Left), count(place.Top), count(place.Width), count(place.Height)};
    require_within_limit({frame.width, frame.height});
    const Size size{std::max(count(gif_->SWidth), frame.x + frame.width),
                    std::max(count(gif_->SHeight), frame.y + frame.height)};
    auto image = std::make_unique<WholeImage>(size, 1);
    std::fill(image->row(0), image->row(size.height), 0);

    const auto read_lines = [&](std::size_t first, std::size_t step) {
      for (std::size_t y = first; y < frame.height; y += step)
        check(DGifGetLine(gif_.get(), image->row(frame.y + y) + frame.x, place.Width));
    };
    read_lines(0, place.Interlace ? 8 : 1);
    for (std::size_t step = 8; place.Interlace && step > 1; step /= 2) read_lines(step / 2, step);
    return image;
  }

  /// The first frame's palette. Without one, an index is a grey level.
  std::array<GifColorType, 256> palette() const {
    std::array<GifColorType, 256> colours{};
    const ColorMapObject* const map =
        gif_->Image.ColorMap != nullptr ? gif_->Image.ColorMap : gif_->SColorMap;
    for (GifByteType level = 0; GifColorType& colour : colours) {
      if (map == nullptr) colour = {level, level, level};
      if (map != nullptr && level < map->ColorCount) colour = map->Colors[level];
      ++level;
    }
    return colours;
  }

 private:
  struct Close {
    void operator()(GifFileType* gif) const noexcept { DGifCloseFile(gif, nullptr); }
  };

  static int read(GifFileType* gif, GifByteType* out, int count) {
    auto& self = *static_cast<GifReader*>(gif->UserData);
    const auto size = static_cast<std::size_t>(count);
    self.is_cut_off_ = size > self.rest_.size();
    if (self.is_cut_off_) return 0;
    std::copy_n(self.rest_.begin(), size, out);
    self.rest_ = self.rest_.subspan(size);
    return count;
  }

  void skip_to_frame() {
    for (GifRecordType record = UNDEFINED_RECORD_TYPE;;) {
      check(DGifGetRecordType(gif_.get(), &record));
      if (record == IMAGE_DESC_RECORD_TYPE) return check(DGifGetImageDesc(gif_.get()));
      if (record != EXTENSION_RECORD_TYPE) fail(D_GIF_ERR_NO_IMAG_DSCR);
      int kind = 0;
      GifByteType* block = nullptr;
      check(DGifGetExtension(gif_.get(), &kind, &block));
      while (block != nullptr) check(DGifGetExtensionNext(gif_.get(), &block));
    }
  }

  void check(int result) const {
    if (result == GIF_ERROR) fail(gif_->Error);
  }

  [[noreturn]] void fail(int error) const {
    if (is_cut_off_) throw BadRow("the GIF is truncated");
    const char* const cause = GifErrorString(error);
    throw BadRow(std::string("the GIF is damaged: ") + (cause != nullptr ? cause : "no cause"));
  }

  std::span<const std::uint8_t> rest_;
  bool is_cut_off_ = false;
  std::unique_ptr<GifFileType, Close> gif_;
};

}  // namespace

std::unique_ptr<Codec> open_gif(std::span<const std::uint8_t> file, Samples samples) {
  GifReader reader(file);
  std::unique_ptr<WholeImage> indices = reader.first_frame();
  if (samples == Samples::stored) return indices;
  auto image = std::make_unique<WholeImage>(indices->size, 3);
  const std::array<GifColorType, 256> palette = reader.palette();
  std::uint8_t* out = image->row(0);
  for (const std::uint8_t index : std::span(indices->row(0), indices->row(indices->size.height))) {
    const GifColorType colour = palette[index];
    out = std::ranges::copy(std::array{colour.Red, colour.Green, colour.Blue}, out).out;
  }
  return image;
}

}  // namespace penstock::ops
