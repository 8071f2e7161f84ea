// Loader: a source, a sampler, transforms, a collation and a device, as one running pipeline.
//
//   Loader loader({.data = {.path = "photos", .augment = true}, .run = {.epochs = 90}});
//   while (const auto batch = loader.next()) train((*batch)["image"], (*batch)["label"]);
//
// One thread at a time calls next() and seek(). Any thread may call the const methods except
// state() and, once the loader is running, stop().
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "ops/interop/device.hpp"
#include "ops/loader/data_set.hpp"
#include "ops/loader/resume.hpp"
#include "ops/sampling/shard.hpp"

namespace penstock::ops {

/// The arguments of a MapOp.
struct Transform {
  MapOp::Function function;
  std::string name = "transform";
  Drops drops = Drops::maybe;
};

struct LoaderOptions {
  DataOptions data = {};
  bool shuffle = true;
  std::uint64_t seed = 0;
  Shard shard = {.is_default = true};
  BatchOptions batch = {};

  /// The order of all the ranks together, in place of `shuffle`.
  std::optional<Shared<Sampler>> sampler = std::nullopt;
  std::vector<Transform> transforms = {};  ///< after the data's own
  RunOptions run = {};
  std::shared_ptr<Device> device = host_device();
};

class Loader {
 public:
  /// Opens options.data, and throws if it or an option is wrong. A folder's files are not read yet.
  explicit Loader(const LoaderOptions& options);

  /// Uses data that is already open, such as DataSet{source}.
  Loader(DataSet data, LoaderOptions options);

  /// Shares the other loader's data, which is not opened again. The copy is not running.
  Loader(const Loader& other) : Loader(other.data_, other.options_) { identity_ = other.identity_; }
  Loader(const Loader& other, const Shard& shard);
  Loader(Loader&&) = default;
  Loader& operator=(Loader&&) = default;
  Loader& operator=(const Loader& other) { return *this = Loader(other); }

  /// The next batch, or end_of_epoch, or after the last epoch closed. It throws a row's error. The
  /// first call starts the workers, unless seek() has.
  Result<LoadedBatch> next(const Wait& wait = {});

  /// The run's progress after the last batch that next() gave.
  const Progress& place() const noexcept { return place_; }
  std::string state() const { return ResumeState{place_, {}}.text(identity()); }

  /// Restarts the workers from this position. A saved state is interpreted as by resume().
  void seek(const Progress& place);
  void seek(std::string_view state) { seek(resume(state, identity()).next); }

  /// Cancels the workers, and waits for them to end.
  void stop() noexcept;

  const LoaderOptions& options() const noexcept { return options_; }
  const DataSet& data() const noexcept { return data_; }
  const BatchOp& batches() const noexcept { return batches_; }
  const Shard& shard() const noexcept { return options_.shard; }
  const Classes& classes() const noexcept { return data_.findings.classes; }

  /// What the user should be told, such as rows that are repeated or left out.
  const std::vector<std::string>& notices() const noexcept { return notices_; }

  /// The identity to save in a ResumeState. The first call reads every file's size.
  const Identity& identity() const;

  /// Where this rank continues from a state that any rank saved. Within an epoch, the number of
  /// ranks may differ if the global batch size does not. `identity` is this loader's. Throws
  /// std::invalid_argument, saying why.
  ResumeState resume(std::string_view text, const Identity& identity) const;

 private:
  struct KeptIdentity;

  BatchOp build();
  Identity find_identity() const;
  Progress carried_over(Progress saved, std::uint64_t world, std::uint64_t batch_size) const;

  LoaderOptions options_;
  DataSet data_;
  std::vector<std::string> notices_ = data_.findings.notices;
  BatchOp batches_;
  std::shared_ptr<KeptIdentity> identity_;
  Progress place_ = options_.run.start;
  std::unique_ptr<Device::Run> run_;
};

}  // namespace penstock::ops
