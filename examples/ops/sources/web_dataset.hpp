// WebDataset: tar archives, called shards, in which the files KEY.EXTENSION with one key are a row.
//
// Opening reads the headers into an index. Plain shards are then read in place, in any order.
// Compressed ones are unpacked into a SpillFile. Rows follow the shards' order, and within a shard
// that of their first files. A key ends at the first dot of a file's name. A file that comes again,
// after those of other keys, begins another row.
#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "ops/core/parallel.hpp"
#include "ops/io/file_names.hpp"
#include "ops/io/spill_file.hpp"
#include "ops/sources/classes.hpp"
#include "ops/sources/source.hpp"

namespace penstock::ops {

/// A column, and where it comes from.
struct Field {
  std::string name;

  /// Such as "txt", or "jpg;png" for either. An image extension gives an image or, after "mask:", a
  /// mask. cls, index and id give an int64, and txt and json give text. Any other gives bytes.
  std::string extensions;
};

class WebDataset final : public Source {
 public:
  /// Without `fields`, a row is its image file's bytes and its .cls label. Throws a DataError if a
  /// shard is damaged, or no row has some field.
  explicit WebDataset(const std::vector<std::filesystem::path>& shards,
                      const std::vector<Field>& fields = {}, const Parallel& parallel = {});

  std::uint64_t size() const override { return shards_.back().end; }
  void load(std::uint64_t id, TensorRow& row) const override;
  const Schema& schema() const override { return *schema_; }

  /// The shard's path and the key.
  std::string name_of(std::uint64_t id) const override;

  const Findings& findings() const noexcept { return findings_; }

 private:
  struct FieldMatcher {
    FieldMatcher(const Field& field, Column& column);
    bool matches(const std::string& extension) const;

    std::vector<std::string> extensions;  // empty to match any image extension
    DataType type = DataType::binary;     // uint8 for an image file
  };

  // Where a field of a row is.
  struct Extent {
    enum class Kind : std::uint8_t { missing, in_shard, spilled, number, no_number, too_large };

    std::uint64_t offset = 0;  // for Kind::number, the number itself
    std::uint32_t size = 0;
    Kind kind = Kind::missing;
  };

  struct Shard {
    std::string path;
    std::uint64_t end = 0;  // the rows in it and in those before it
    FileNames keys = {};
    std::vector<Extent> extents = {};  // row by row
    std::string passed_over = {};      // an image that no field takes
  };

  void index(Shard& shard);
  void check_fields();
  std::pair<const Shard&, std::size_t> find(std::uint64_t id) const;

  std::shared_ptr<const Schema> schema_;
  std::vector<FieldMatcher> matchers_;
  std::vector<Shard> shards_;
  std::shared_ptr<SpillFile> spill_ = std::make_shared<SpillFile>();
  Findings findings_;
};

}  // namespace penstock::ops
