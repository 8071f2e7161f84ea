#include "ops/io/gzip_file.hpp"

#include <zlib.h>

#include <string>
#include <utility>

#include "ops/core/data_error.hpp"
#include "ops/io/files.hpp"

namespace penstock::ops {

GzipFile::GzipFile(std::filesystem::path path) : path_(std::move(path)), file_(nullptr, gzclose) {
  std::error_code error;
  if (!std::filesystem::is_regular_file(path_, error))
    throw DataError(path_, error ? error.message() : "not a regular file");
  file_.reset(gzopen(path_.c_str(), "rbe"));
  if (!file_) throw DataError(path_, last_error());
  gzbuffer(file_.get(), 1U << 17U);
}

std::size_t GzipFile::read(std::span<std::byte> out) {
  const std::size_t count = gzfread(out.data(), 1, out.size(), file_.get());
  int error = Z_OK;
  gzerror(file_.get(), &error);
  if (error == Z_ERRNO) throw DataError(path_, last_error());
  if (error == Z_BUF_ERROR)
    throw DataError(path_, "the file is too short: its gzip data is cut off");
  if (error != Z_OK)
    throw DataError(path_, std::string("its gzip data is damaged: ") + zError(error));
  return count;
}

bool GzipFile::is_packed() const noexcept { return gzdirect(file_.get()) == 0; }

}  // namespace penstock::ops
