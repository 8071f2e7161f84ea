// GeneratedSource: images of noise, for trying a pipeline without a data set.
//
// A row is a uint8 image, height x width x channels, and an int64 label from 0 to 9. Both depend
// on the row's id alone.
#pragma once

#include "ops/sources/source.hpp"

namespace penstock::ops {

class GeneratedSource final : public Source {
 public:
  GeneratedSource(std::uint64_t rows, const Shape& shape) noexcept
      : rows_(rows), image_{DataType::uint8, shape} {}

  std::uint64_t size() const override { return rows_; }
  void load(std::uint64_t id, TensorRow& row) const override;
  const Schema& schema() const override { return Schema::labelled_images(); }

 private:
  std::uint64_t rows_;
  TensorSpec image_;
};

}  // namespace penstock::ops
