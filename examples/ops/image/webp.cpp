// WebP, through libwebp. Its decoder of animations reads still images too.
#include <webp/decode.h>
#include <webp/demux.h>

#include <algorithm>

#include "ops/core/data_error.hpp"
#include "ops/image/codec.hpp"

namespace penstock::ops {
namespace {

std::string_view webp_chunk(const WebPDemuxer* file, const char* name) {
  WebPChunkIterator found{};
  if (WebPDemuxGetChunk(file, name, 1, &found) == 0) return {};
  return {reinterpret_cast<const char*>(found.chunk.bytes), found.chunk.size};
}

}  // namespace

std::unique_ptr<Codec> open_webp(std::span<const std::uint8_t> file, Samples /*samples*/) {
  const auto require = [](bool worked) {
    if (!worked) throw BadRow("the WebP is damaged or truncated");
  };
  int width = 0;
  int height = 0;
  require(WebPGetInfo(file.data(), file.size(), &width, &height) != 0);
  auto image = std::make_unique<WholeImage>(
      Size{static_cast<std::size_t>(width), static_cast<std::size_t>(height)}, 3);

  const WebPData data{file.data(), file.size()};
  const std::unique_ptr<WebPAnimDecoder, decltype(&WebPAnimDecoderDelete)> decoder(
      WebPAnimDecoderNew(&data, nullptr), WebPAnimDecoderDelete);
  WebPAnimInfo canvas{};
  std::uint8_t* rgba = nullptr;
  int time = 0;
  require(decoder && WebPAnimDecoderGetInfo(decoder.get(), &canvas) != 0 &&
          canvas.canvas_width == image->size.width && canvas.canvas_height == image->size.height &&
          WebPAnimDecoderGetNext(decoder.get(), &rgba, &time) != 0);
  std::uint8_t* const rgb = image->row(0);
  for (std::size_t pixel = 0; pixel < image->size.width * image->size.height; ++pixel)
    std::copy_n(&rgba[4 * pixel], 3, &rgb[3 * pixel]);

  OrientationTags tags;
  tags.read_exif(webp_chunk(WebPAnimDecoderGetDemuxer(decoder.get()), "EXIF"));
  tags.read_xmp(webp_chunk(WebPAnimDecoderGetDemuxer(decoder.get()), "XMP "));
  image->orientation = tags.orientation();
  return image;
}

}  // namespace penstock::ops
