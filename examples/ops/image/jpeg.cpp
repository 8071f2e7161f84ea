// JPEG, through libjpeg-turbo. It decodes no row below the part wanted, and no block beside it.
#include <cstdio>
// jpeglib.h needs FILE.
#include <jpeglib.h>
// jerror.h needs the configuration that jpeglib.h includes.
#include <jerror.h>

#include <algorithm>
#include <array>
#include <new>
#include <string>
#include <string_view>
#include <vector>

#include "ops/core/data_error.hpp"
#include "ops/core/text.hpp"
#include "ops/image/codec.hpp"

namespace penstock::ops {
namespace {

using namespace std::string_view_literals;

constexpr int most_scans = 500;  // each passes over the whole image, and real files have about ten

class Jpeg final : public Codec {
 public:
  Jpeg(std::span<const std::uint8_t> file, Samples samples) : samples_(samples) {
    jpeg_mem_src(&jpeg_, file.data(), file.size());
    jpeg_save_markers(&jpeg_, JPEG_APP0 + 1, 0xFFFF);
    jpeg_read_header(&jpeg_, TRUE);
    size = {jpeg_.image_width, jpeg_.image_height};
    require_within_limit(size);
    if (jpeg_.data_precision != 8 && jpeg_.data_precision != 12) {
      throw BadRow(formatted("JPEG with {}-bit samples is not supported", jpeg_.data_precision));
    }
    // libjpeg has no lossless flag, but only a lossless scan has Ss > Se: Ss is its predictor.
    if (jpeg_.Ss != 0 && jpeg_.Se == 0 && !jpeg_.progressive_mode)
      throw BadRow("lossless JPEG is not supported");
    most_shrink = 8;
    orientation = orientation_in_markers();
    // The end marker cannot occur inside a scan. A file that lacks only that is still whole, but
    // an arithmetic decoder cannot tell, since it is meant to run on past its data.
    jpeg_.may_be_cut_off =
        text(jpeg_.src->next_input_byte, jpeg_.src->bytes_in_buffer).rfind("\xFF\xD9") ==
        std::string_view::npos;
    if (jpeg_.may_be_cut_off && jpeg_.arith_code) throw cut_off();
  }

  Pixels read(std::size_t shrink, const Rect& part) override {
    const bool is_cmyk = jpeg_.num_components == 4;
    const bool stays_grey = jpeg_.num_components == 1 && samples_ == Samples::stored;
    jpeg_.out_color_space = is_cmyk ? JCS_CMYK : stays_grey ? JCS_GRAYSCALE : JCS_RGB;
    jpeg_.scale_denom = static_cast<unsigned>(shrink);
    jpeg_start_decompress(&jpeg_);
    if (!has_every_scan()) throw cut_off();

    // Chroma at a part's edge is interpolated from what lies beyond it.
    constexpr std::size_t margin = 4;
    auto left = static_cast<JDIMENSION>(part.x - std::min(part.x, margin));
    auto width = static_cast<JDIMENSION>(
        std::min<std::size_t>(part.x + part.width + margin, jpeg_.output_width) - left);
    const bool is_deep = jpeg_.data_precision == 12;
    (is_deep ? jpeg12_crop_scanline : jpeg_crop_scanline)(&jpeg_, &left, &width);
    const auto skip = is_deep ? jpeg12_skip_scanlines : jpeg_skip_scanlines;
    skip(&jpeg_, static_cast<JDIMENSION>(part.y));

    pixels_ = new_image({width, part.height}, static_cast<std::size_t>(jpeg_.output_components));
    read_lines(pixels_.mutable_values<std::uint8_t>(), part.height);
    if (jpeg_.may_be_cut_off && jpeg_.output_scanline < jpeg_.output_height) {
      // The last line is read, since skipping right to the end decodes nothing.
      skip(&jpeg_, jpeg_.output_height - jpeg_.output_scanline - 1);
      std::vector<std::uint8_t> last(Pixels::of(pixels_).stride);
      read_lines(last, 1);
    }
    if (is_cmyk) pixels_ = cmyk_to_rgb(Pixels::of(pixels_));
    return Pixels::of(pixels_).part({part.x - left, 0, part.width, part.height});
  }

 private:
  // libjpeg lets an error handler leave by any means, and holds nothing that needs unwinding.
  struct Decompressor : jpeg_decompress_struct {
    Decompressor() : jpeg_decompress_struct() {
      err = jpeg_std_error(&errors);
      errors.error_exit = fail;
      errors.emit_message = warn;
      jpeg_create_decompress(this);
      monitor.progress_monitor = limit_scans;
      progress = &monitor;
    }
    Decompressor(const Decompressor&) = delete;
    Decompressor& operator=(const Decompressor&) = delete;
    ~Decompressor() { jpeg_destroy_decompress(this); }

    static Decompressor& of(j_common_ptr common) {
      return static_cast<Decompressor&>(*reinterpret_cast<j_decompress_ptr>(common));
    }

    jpeg_error_mgr errors{};
    jpeg_progress_mgr monitor{};
    bool may_be_cut_off = true;
    int uses = 0;
  };

  // Borrows the thread's cached decompressor. A new one queries the CPU's features, which is slow
  // in a virtual machine. Between files it drops only the tables that the next could inherit.
  struct PooledDecompressor {
    PooledDecompressor() {
      if (!borrowed) borrowed = std::make_unique<Decompressor>();
      borrowed->may_be_cut_off = true;
    }
    PooledDecompressor(const PooledDecompressor&) = delete;
    PooledDecompressor& operator=(const PooledDecompressor&) = delete;
    ~PooledDecompressor() {
      jpeg_abort_decompress(borrowed.get());
      std::ranges::fill(borrowed->quant_tbl_ptrs, nullptr);
      std::ranges::fill(borrowed->dc_huff_tbl_ptrs, nullptr);
      std::ranges::fill(borrowed->ac_huff_tbl_ptrs, nullptr);
      if (++borrowed->uses < 64) spare = std::move(borrowed);
    }

    static inline thread_local std::unique_ptr<Decompressor> spare;
    std::unique_ptr<Decompressor> borrowed = std::move(spare);
  };

  static std::string_view text(const std::uint8_t* bytes, std::size_t count) {
    return {reinterpret_cast<const char*>(bytes), count};
  }

  Orientation orientation_in_markers() const {
    OrientationTags tags;
    for (auto* marker = jpeg_.marker_list; marker != nullptr; marker = marker->next) {
      const std::string_view content = text(marker->data, marker->data_length);
      if (content.starts_with("Exif\0"sv)) tags.read_exif(content);
      if (content.starts_with("http://ns.adobe.com/xap/1.0/")) tags.read_xmp(content);
    }
    return tags.orientation();
  }

  // jpeg_start_decompress() has read all of a multi-scan file. One that was truncated between two
  // scans lacks a colour, or the low bits of some coefficients.
  bool has_every_scan() const {
    for (int c = 0; c < jpeg_.num_components; ++c) {
      if (jpeg_.comp_info[c].quant_table == nullptr) return false;
      if (jpeg_.progressive_mode && std::ranges::count(jpeg_.coef_bits[c], 0) != DCTSIZE2)
        return false;
    }
    return true;
  }

  static BadRow cut_off() { return BadRow("the JPEG is truncated"); }

  [[noreturn]] static void fail(j_common_ptr jpeg) {
    if (jpeg->err->msg_code == JERR_OUT_OF_MEMORY) throw std::bad_alloc();
    if (Decompressor::of(jpeg).may_be_cut_off && jpeg->err->num_warnings != 0) throw cut_off();
    std::array<char, JMSG_LENGTH_MAX> message{};
    jpeg->err->format_message(jpeg, message.data());
    constexpr std::array unsupported{JERR_SOF_UNSUPPORTED, JERR_CONVERSION_NOTIMPL,
                                     JERR_FRACT_SAMPLE_NOTIMPL, JERR_CCIR601_NOTIMPL, JERR_NOTIMPL};
    const bool is_sound = std::ranges::contains(unsupported, jpeg->err->msg_code);
    throw BadRow(
        formatted("the JPEG is {}: {}", is_sound ? "not supported" : "damaged", message.data()));
  }

  // These warnings mean that pixels are being made up. The others are quirks of real encoders.
  static void warn(j_common_ptr jpeg, int /*level*/) {
    switch (jpeg->err->msg_code) {
      case JWRN_JPEG_EOF: ++jpeg->err->num_warnings; return;
      case JWRN_HIT_MARKER:
      case JWRN_HUFF_BAD_CODE:
      case JWRN_ARITH_BAD_CODE:
      case JWRN_MUST_RESYNC:
      case JWRN_BOGUS_PROGRESSION: fail(jpeg);
      default: return;
    }
  }

  static void limit_scans(j_common_ptr jpeg) {
    if (Decompressor::of(jpeg).input_scan_number > most_scans)
      throw BadRow(formatted("the JPEG has more than the limit of {} scans", most_scans));
  }

  void read_lines(std::span<std::uint8_t> out, std::size_t count) {
    const std::size_t stride = out.size() / count;
    std::vector<J12SAMPLE> deep(jpeg_.data_precision == 12 ? stride : 0);
    std::vector<JSAMPROW> lines(count);
    for (std::size_t y = 0; y < count; ++y) lines[y] = &out[y * stride];
    for (std::size_t y = 0; y < count;) {
      if (J12SAMPROW line = deep.data()) {
        jpeg12_read_scanlines(&jpeg_, &line, 1);
        std::ranges::transform(deep, lines[y++],
                               [](int sample) { return static_cast<std::uint8_t>(sample >> 4); });
      } else {
        y += jpeg_read_scanlines(&jpeg_, &lines[y], static_cast<JDIMENSION>(count - y));
      }
    }
  }

  // CMYK to RGB. Files hold the inks inverted, as Photoshop writes them: 255 is no ink.
  static Tensor cmyk_to_rgb(const Pixels& inks) {
    Tensor image = new_image({inks.width, inks.height});
    const std::span<std::uint8_t> out = image.mutable_values<std::uint8_t>();
    for (std::size_t i = 0; i < out.size() / 3; ++i) {
      for (std::size_t c = 0; c < 3; ++c)
        out[3 * i + c] =
            static_cast<std::uint8_t>((inks.data[4 * i + c] * inks.data[4 * i + 3] + 127) / 255);
    }
    return image;
  }

  Samples samples_;
  PooledDecompressor loan_;
  Decompressor& jpeg_ = *loan_.borrowed;
  Tensor pixels_{DataType::uint8, {}};
};

}  // namespace

std::unique_ptr<Codec> open_jpeg(std::span<const std::uint8_t> file, Samples samples) {
  return std::make_unique<Jpeg>(file, samples);
}

}  // namespace penstock::ops
