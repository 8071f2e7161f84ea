// Lends a tensor to another library through DLPack, as the Python array API's protocol asks.
//
// The DLPack tensor keeps the value alive until its deleter is called, on any thread.
#pragma once

#include <dlpack/dlpack.h>

#include <cstdint>
#include <optional>
#include <stdexcept>

#include "ops/stub/result.hpp"

namespace penstock::ops {

struct DlpackRequest {
  /// The consumer's stream. On CUDA: none or 1 for the legacy stream, 2 for the per-thread one, a
  /// handle, or -1 for no synchronization. On the host there is none.
  std::optional<std::int64_t> stream = std::nullopt;
  std::optional<DLDevice> device = std::nullopt;
  std::optional<bool> copy = std::nullopt;  ///< always, never, or by default only if it must
};

/// The request is for a device or a copy that cannot be given.
class CannotLend : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

DLDevice dlpack_device(const Value& value) noexcept;

/// `Managed` is DLManagedTensorVersioned or DLManagedTensor. Throws std::invalid_argument for a
/// wrong stream.
template <class Managed>
Managed* lend(const Value& value, const DlpackRequest& request = {});

/// Returns nullopt if a Tensor has no such type.
std::optional<DataType> data_type_of(DLDataType type) noexcept;

}  // namespace penstock::ops
