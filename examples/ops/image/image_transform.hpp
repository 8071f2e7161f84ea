// ImageTransform: a MapOp function that gives a row's images and masks one size.
//
// The row's schema says which columns those are. Each is a file (uint8, one axis), of which only
// what is needed is decoded, or pixels (height x width x channels; uint8 for an image). Each image
// draws a crop of its own. A mask gets the crop of the image before it, or else of the first, by
// nearest neighbour. Many threads may use one transform at once.
#pragma once

#include <memory>

#include "ops/core/row.hpp"
#include "ops/image/crop.hpp"

namespace penstock::ops {

class ImageTransform {
 public:
  /// Resizes, and crops the centre. With `augment`, resizes a random crop, and mirrors some.
  explicit ImageTransform(ImageSize size = 224, bool augment = false,
                          const CropOptions& options = {});

  void operator()(TensorRow& row, Random& random) const;

  /// operator() in two steps, for a cache to come between: prepare() does what is the same in every
  /// epoch, and finish() the rest. prepare() leaves a bad row as it is, to fail in finish() just as
  /// it would uncached.
  void prepare(TensorRow& row) const;
  void finish(TensorRow& row, Random& random) const;

 private:
  // The crop taken from an image, and that image's size.
  struct Taken {
    Crop crop;
    Size whole;
  };

  Taken transform_image(Tensor& column, Random& random) const;
  void transform_mask(Tensor& column, const std::optional<Taken>& image, Random& random) const;

  ImageSize size_;
  bool augment_;
  CropOptions options_;
  std::shared_ptr<const Resizer> resizer_;
};

}  // namespace penstock::ops
