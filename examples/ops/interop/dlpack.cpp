#include "ops/interop/dlpack.hpp"

#include <algorithm>
#include <array>
#include <memory>
#include <string>
#include <type_traits>

#include "ops/core/text.hpp"

namespace penstock::ops {
namespace {

constexpr std::int64_t no_order = -1, legacy_stream = 1;

constexpr std::array<std::pair<Encoding, DLDataTypeCode>, 5> dlpack_codes{{
    {Encoding::natural, kDLUInt},
    {Encoding::integer, kDLInt},
    {Encoding::ieee_float, kDLFloat},
    {Encoding::brain_float, kDLBfloat},
    {Encoding::boolean, kDLBool},
}};

DLDataType dlpack_type(DataType type) noexcept {
  DLDataType result{kDLUInt, static_cast<std::uint8_t>(8 * size_of(type)), 1};
  for (const auto& [encoding, code] : dlpack_codes) {
    if (encoding == facts_of(type).encoding) result.code = static_cast<std::uint8_t>(code);
  }
  return result;
}

// The stream that must wait for the tensor, or nullopt if none must.
std::optional<DeviceMemory::Stream> stream_for(bool is_on_gpu, std::optional<std::int64_t> stream) {
  if (!is_on_gpu && stream.value_or(no_order) != no_order)
    throw std::invalid_argument("a tensor on the host takes no stream");
  if (!is_on_gpu || stream == no_order) return std::nullopt;
  if (stream.value_or(legacy_stream) > 0)
    return static_cast<DeviceMemory::Stream>(stream.value_or(legacy_stream));
  throw std::invalid_argument(formatted(
      "the stream {} is not allowed; 1 is the legacy stream, and 2 the per-thread one", *stream));
}

template <class Managed>
struct ExportedTensor {
  explicit ExportedTensor(Value lent) : value(std::move(lent)) {
    const Tensor& tensor = value.tensor();
    const std::size_t rank = tensor.shape().rank();
    std::ranges::copy(tensor.shape().sizes(), shape.begin());
    std::int64_t stride = 1;
    for (std::size_t axis = rank; axis-- != 0; stride *= shape[axis]) strides[axis] = stride;
    managed.dl_tensor = {
        tensor.bytes().empty() ? nullptr : const_cast<std::byte*>(tensor.bytes().data()),
        dlpack_device(value),
        static_cast<std::int32_t>(rank),
        dlpack_type(tensor.type()),
        shape.data(),
        strides.data(),
        0};
    managed.manager_ctx = this;
    managed.deleter = [](Managed* self) { delete static_cast<ExportedTensor*>(self->manager_ctx); };
  }

  Value value;
  std::array<std::int64_t, Shape::max_rank> shape{}, strides{};
  Managed managed{};  // NOLINT(bugprone-invalid-enum-default-initialization): filled in above
};

// A copy of the tensor on the same device.
std::optional<Value> own_copy(const Value& value, std::optional<DeviceMemory::Stream> stream) {
  if (value.device() == nullptr) return value.tensor().clone();
  return value.device()
      ->copy(value.tensor().bytes(), stream)
      .transform([&](const DeviceMemory::Copy& copy) {
        return Value(Tensor::on_device(value.tensor().spec(), copy.bytes, copy.memory));
      });
}

}  // namespace

DLDevice dlpack_device(const Value& value) noexcept {
  return value.device() != nullptr ? DLDevice{kDLCUDA, value.device()->index()}
                                   : DLDevice{kDLCPU, 0};
}

std::optional<DataType> data_type_of(DLDataType type) noexcept {
  for (const auto& [encoding, code] : dlpack_codes) {
    if (code == type.code && type.lanes == 1) return data_type_with(encoding, type.bits / 8);
  }
  return std::nullopt;
}

template <class Managed>
Managed* lend(const Value& value, const DlpackRequest& request) {
  const DLDevice own = dlpack_device(value);
  const DLDevice wanted = request.device.value_or(own);
  const bool moves = wanted.device_type != own.device_type || wanted.device_id != own.device_id;
  const bool copies = moves || request.copy == true;
  if (moves && (wanted.device_type != kDLCPU || wanted.device_id != 0))
    throw CannotLend("a tensor can be moved only to the host; take it as it is, and move that");
  if (moves && request.copy == false)
    throw CannotLend("the tensor is on a GPU, and a copy was forbidden");

  const auto stream = stream_for(wanted.device_type != kDLCPU, request.stream);
  std::optional<Value> lent = moves    ? value.tensor().clone()
                              : copies ? own_copy(value, stream)
                                       : value;
  if (!lent)
    throw CannotLend(
        "this GPU cannot allocate in stream order; take the tensor as it is, and copy that");
  if (stream) lent->device()->use_on(*stream);
  auto loan = std::make_unique<ExportedTensor<Managed>>(*std::move(lent));
  if constexpr (std::is_same_v<Managed, DLManagedTensorVersioned>) {
    loan->managed.version = {1, 0};
    loan->managed.flags = copies ? DLPACK_FLAG_BITMASK_IS_COPIED : 0;
  }
  return &loan.release()->managed;
}

template DLManagedTensor* lend(const Value&, const DlpackRequest&);
template DLManagedTensorVersioned* lend(const Value&, const DlpackRequest&);

}  // namespace penstock::ops
