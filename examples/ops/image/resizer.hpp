// Resizer: resizing with antialiasing, through zimg. Many threads may use one at once.
#pragma once

#include <compare>
#include <map>
#include <memory>
#include <mutex>

#include "ops/image/pixels.hpp"

struct zimg_filter_graph;

namespace penstock::ops {

/// An interval on one axis, in pixels. The filter also reads a few pixels beyond it, if any.
struct Window {
  double start, length;
};

enum class Interpolation { bilinear, bicubic };

class Resizer {
 public:
  /// Makes images of this size.
  Resizer(Size size, Interpolation interpolation);

  Tensor operator()(const Pixels& pixels, Window x, Window y, bool mirrored) const;

 private:
  // Setting a filter up takes as long as running it. So the axes are resized one after the other,
  // each by a filter that depends on that axis alone and can be kept.
  struct Pass {
    auto operator<=>(const Pass&) const = default;

    bool horizontal;
    std::size_t length, breadth;
    double start, window;
  };
  using Filter = std::shared_ptr<const zimg_filter_graph>;

  Filter filter_for(const Pass& pass) const;

  Size size_;
  Interpolation interpolation_;
  mutable std::mutex mutex_;
  mutable std::map<Pass, Filter> filters_;
};

}  // namespace penstock::ops
