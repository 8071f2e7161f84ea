// IdxSource: a data set in MNIST's format, held in memory.
//
// A row is a uint8 image, height x width x channels, and an int64 label. Every fault in the files
// is a DataError from the constructor.
#pragma once

#include <cstdint>
#include <filesystem>
#include <vector>

#include "ops/sources/source.hpp"
#include "ops/sources/split.hpp"

namespace penstock::ops {

struct IdxPair {
  std::filesystem::path images;
  std::filesystem::path labels;
};

/// The split's pair in a folder, by default train's, or the pair that a file belongs to. Names are
/// MNIST's, in any case and with any prefix: train-images-idx3-ubyte, t10k-labels.idx1-ubyte.gz.
/// A plain file is preferred to its .gz. Throws a DataError if there is not exactly one pair.
IdxPair find_idx_pair(const std::filesystem::path& path, std::optional<Split> split = std::nullopt);

/// Whether a file directly in this folder is named as IDX images are.
bool has_idx_images(const std::filesystem::path& folder);

class IdxSource final : public Source {
 public:
  explicit IdxSource(const IdxPair& files);
  explicit IdxSource(const std::filesystem::path& path, std::optional<Split> split = std::nullopt)
      : IdxSource(find_idx_pair(path, split)) {}

  std::uint64_t size() const override { return labels_.size(); }
  void load(std::uint64_t id, TensorRow& row) const override;
  const Schema& schema() const override { return Schema::labelled_images(); }

  std::span<const std::int64_t> labels() const noexcept { return labels_; }
  const Tensor& images() const noexcept { return images_; }

 private:
  TensorSpec image_;
  TensorSpec label_{DataType::int64, {}};
  Tensor images_{DataType::uint8, {0}};
  std::vector<std::int64_t> labels_;
};

}  // namespace penstock::ops
