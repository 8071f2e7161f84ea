// IdxFile: one IDX file of unsigned bytes, plain or gzipped, as its content says.
//
// Opening reads only the header, and refuses sizes that the file is too small to hold. Every
// fault is a DataError.
#pragma once

#include <filesystem>

#include "ops/core/tensor.hpp"
#include "ops/io/gzip_file.hpp"

namespace penstock::ops {

class IdxFile {
 public:
  explicit IdxFile(std::filesystem::path path);

  const Shape& shape() const noexcept { return shape_; }

  /// All the data. Call it once.
  Tensor read();

 private:
  void read_header();

  std::filesystem::path path_;
  GzipFile file_;
  Shape shape_;
};

}  // namespace penstock::ops
