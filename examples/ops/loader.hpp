// Loader: the pipeline that penstock-feed runs, from a path and some options to a BatchOp.
//
//   const Loader loader({.data = {.path = "photos", .augment = true}});
//   DataQueueOp feed(loader.batches(), {.epochs = 90});
//   while (const auto batch = feed.pop()) train(batch->device(0), batch->device(1));
#pragma once

#include <string>
#include <vector>

#include "ops/batch_op.hpp"
#include "ops/channel.hpp"
#include "ops/data_set.hpp"
#include "ops/resume.hpp"
#include "ops/shard.hpp"

namespace penstock::ops {

struct LoaderOptions {
  DataOptions data = {};
  bool shuffle = true;
  std::uint64_t seed = 0;
  Shard shard = {.is_default = true};
  BatchOptions batch = {};
};

class Loader {
 public:
  /// Lists the data, and throws if it or an option is wrong. A folder's files are not read yet.
  explicit Loader(const LoaderOptions& options);

  /// Another shard of the same data, which is not opened again.
  Loader(const Loader& other, const Shard& shard);

  const BatchOp& batches() const noexcept { return batches_; }
  const Shard& shard() const noexcept { return options_.shard; }
  const Classes& classes() const noexcept { return data_.classes; }

  /// What the user should be told, such as rows that are repeated or left out.
  const std::vector<std::string>& notices() const noexcept { return notices_; }

  bool has_cache() const noexcept { return data_.take_misses != nullptr; }

  /// How many of a batch's rows missed the cache. Ask once for each batch, in order.
  std::size_t take_misses(const BatchInfo& batch) const {
    return has_cache() ? data_.take_misses(batch.ids) : batch.rows;
  }

  /// For a ResumeState. It looks at every file's size.
  Identity identity() const;

  /// Where this rank goes on from a state that any rank saved. Within an epoch, the number of ranks
  /// may differ if the rows in all their batches together do not. `identity` is this loader's.
  /// Throws std::invalid_argument, saying why.
  ResumeState resume(std::string_view text, const Identity& identity) const;

 private:
  BatchOp build();
  Progress carried_over(Progress saved, std::uint64_t world, std::uint64_t batch_size) const;

  LoaderOptions options_;
  DataSet data_;
  std::vector<std::string> notices_ = data_.notices;
  BatchOp batches_;
};

}  // namespace penstock::ops
