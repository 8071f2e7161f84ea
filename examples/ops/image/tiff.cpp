// TIFF, through libtiff.
#include <tiffio.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstdio>
#include <new>
#include <string>
#include <vector>

#include "ops/core/data_error.hpp"
#include "ops/image/codec.hpp"

namespace penstock::ops {
namespace {

class TiffReader {
 public:
  explicit TiffReader(std::span<const std::uint8_t> file) : file_(file) {
    const std::unique_ptr<TIFFOpenOptions, decltype(&TIFFOpenOptionsFree)> options(
        TIFFOpenOptionsAlloc(), TIFFOpenOptionsFree);
    if (!options) throw std::bad_alloc();
    TIFFOpenOptionsSetErrorHandlerExtR(options.get(), keep_error, this);
    TIFFOpenOptionsSetWarningHandlerExtR(
        options.get(), [](TIFF*, void*, const char*, const char*, va_list) { return 1; }, nullptr);
    TIFFOpenOptionsSetMaxSingleMemAlloc(options.get(), largest_block);
    tiff_.reset(TIFFClientOpenExt(
        "the file", "rm", this, read, [](thandle_t, void*, tmsize_t) { return tmsize_t{-1}; }, seek,
        [](thandle_t) { return 0; }, [](thandle_t self) -> toff_t { return of(self).file_.size(); },
        nullptr, nullptr, options.get()));
    require(tiff_ != nullptr);
    if ((field<std::uint32_t>(TIFFTAG_SUBFILETYPE) & FILETYPE_REDUCEDIMAGE) != 0)
      throw BadRow("a TIFF that begins with a preview, as cameras' raw files do, is not supported");
    size_ = {field<std::uint32_t>(TIFFTAG_IMAGEWIDTH), field<std::uint32_t>(TIFFTAG_IMAGELENGTH)};
    require_within_limit(size_);
    if (TIFFIsTiled(tiff_.get()) != 0) require_within_limit(block_size());
  }
  TiffReader(const TiffReader&) = delete;
  TiffReader& operator=(const TiffReader&) = delete;

  Orientation orientation() const {
    return Orientation::of_code(field<std::uint16_t>(TIFFTAG_ORIENTATION));
  }

  std::unique_ptr<WholeImage> rgb() {
    std::array<char, 1024> cause{};
    if (TIFFRGBAImageOK(tiff_.get(), cause.data()) == 0)
      throw BadRow(std::string("this kind of TIFF is not supported: ") + cause.data());
    // libtiff premultiplies the colours by alpha, unless it is told that they already are.
    std::uint16_t extras = 0;
    const std::uint16_t* kinds = nullptr;
    if (TIFFGetField(tiff_.get(), TIFFTAG_EXTRASAMPLES, &extras, &kinds) != 0 && extras == 1)
      TIFFSetField(tiff_.get(), TIFFTAG_EXTRASAMPLES, 1, &premultiplied);

    const std::size_t count = size_.width * size_.height;
    const auto abgr = std::make_unique_for_overwrite<std::uint32_t[]>(count);
    require(TIFFReadRGBAImageOriented(tiff_.get(), static_cast<std::uint32_t>(size_.width),
                                      static_cast<std::uint32_t>(size_.height), abgr.get(),
                                      field<std::uint16_t>(TIFFTAG_ORIENTATION), 1) != 0);
    auto image = std::make_unique<WholeImage>(size_, 3);
    std::uint8_t* const out = image->row(0);
    for (std::size_t i = 0; i < 3 * count; ++i)
      out[i] = static_cast<std::uint8_t>(abgr[i / 3] >> (8 * (i % 3)));
    return image;
  }

  /// The stored samples of a mask, which has one channel or is 8-bit RGB.
  std::unique_ptr<WholeImage> stored() {
    const std::size_t channels = field<std::uint16_t>(TIFFTAG_SAMPLESPERPIXEL);
    const std::size_t bits = field<std::uint16_t>(TIFFTAG_BITSPERSAMPLE);
    if (channels == 3 && bits == 8) return rgb();
    if (channels != 1) throw BadRow("a TIFF mask has one channel, or three of 8 bits");
    const auto format = field<std::uint16_t>(TIFFTAG_SAMPLEFORMAT);
    const Encoding encoding = format == SAMPLEFORMAT_IEEEFP ? Encoding::ieee_float
                              : format == SAMPLEFORMAT_INT  ? Encoding::integer
                                                            : Encoding::natural;
    const std::size_t bytes = std::max<std::size_t>(bits / 8, 1);
    const std::optional<DataType> type = data_type_with(encoding, bytes);
    if (!type || !std::has_single_bit(bits)) throw BadRow("this kind of TIFF is not supported");
    auto image = std::make_unique<WholeImage>(size_, 1, *type);

    const Size block = block_size();
    const std::size_t stride = (block.width * bits + 7) / 8;
    std::vector<std::uint8_t> samples(stride * block.height);
    const auto read_block =
        TIFFIsTiled(tiff_.get()) != 0 ? TIFFReadEncodedTile : TIFFReadEncodedStrip;
    std::uint32_t number = 0;
    for (std::size_t top = 0; top < size_.height; top += block.height) {
      for (std::size_t left = 0; left < size_.width; left += block.width) {
        require(read_block(tiff_.get(), number, samples.data(), std::ssize(samples)) >= 0);
        ++number;
        const std::size_t width = std::min(block.width, size_.width - left);
        for (std::size_t y = 0; y < std::min(block.height, size_.height - top); ++y)
          unpack(&samples[y * stride], bits, {image->row(top + y) + left * bytes, width * bytes});
      }
    }
    return image;
  }

 private:
  static constexpr tmsize_t largest_block = 8 * most_pixels;
  static constexpr std::uint16_t premultiplied = EXTRASAMPLE_ASSOCALPHA;

  static TiffReader& of(void* self) noexcept { return *static_cast<TiffReader*>(self); }

  static tmsize_t read(thandle_t handle, void* out, tmsize_t most) {
    TiffReader& self = of(handle);
    const auto rest = self.file_.subspan(std::min(self.offset_, self.file_.size()));
    const tmsize_t count = std::min(most, std::ssize(rest));
    std::copy_n(rest.begin(), count, static_cast<std::uint8_t*>(out));
    self.offset_ += static_cast<toff_t>(count);
    return count;
  }

  static toff_t seek(thandle_t handle, toff_t offset, int from) {
    TiffReader& self = of(handle);
    const toff_t start = from == SEEK_SET ? 0 : from == SEEK_CUR ? self.offset_ : self.file_.size();
    self.offset_ = start + offset;
    return self.offset_;
  }

  [[gnu::format(printf, 4, 0)]] static int keep_error(TIFF* /*tiff*/, void* self,
                                                      const char* /*module*/, const char* pattern,
                                                      va_list arguments) {
    auto& error = of(self).error_;
    (void)std::vsnprintf(error.data(), error.size(), pattern, arguments);
    return 1;
  }

  // Samples of under 8 bits get a byte each.
  static void unpack(const std::uint8_t* in, std::size_t bits, std::span<std::uint8_t> out) {
    if (bits >= 8) {
      std::copy_n(in, out.size(), out.begin());
      return;
    }
    for (std::size_t x = 0; x < out.size(); ++x) {
      const auto leading = static_cast<std::uint8_t>(in[x * bits / 8] << (x * bits % 8));
      out[x] = static_cast<std::uint8_t>(leading >> (8 - bits));
    }
  }

  template <class Number>
  Number field(std::uint32_t tag) const {
    Number value = 0;
    TIFFGetFieldDefaulted(tiff_.get(), tag, &value);
    return value;
  }

  // The size of a tile or a strip.
  Size block_size() const {
    if (TIFFIsTiled(tiff_.get()) != 0)
      return {field<std::uint32_t>(TIFFTAG_TILEWIDTH), field<std::uint32_t>(TIFFTAG_TILELENGTH)};
    return {size_.width,
            std::clamp<std::size_t>(field<std::uint32_t>(TIFFTAG_ROWSPERSTRIP), 1, size_.height)};
  }

  void require(bool worked) const {
    if (!worked) throw BadRow(std::string("the TIFF is damaged or truncated: ") + error_.data());
  }

  std::span<const std::uint8_t> file_;
  toff_t offset_ = 0;
  std::array<char, 256> error_{};
  Size size_;
  std::unique_ptr<TIFF, decltype(&TIFFClose)> tiff_{nullptr, TIFFClose};
};

}  // namespace

std::unique_ptr<Codec> open_tiff(std::span<const std::uint8_t> file, Samples samples) {
  TiffReader reader(file);
  std::unique_ptr<WholeImage> image = samples == Samples::rgb ? reader.rgb() : reader.stored();
  image->orientation = reader.orientation();
  return image;
}

}  // namespace penstock::ops
