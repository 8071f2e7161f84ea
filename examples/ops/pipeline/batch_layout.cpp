#include "ops/pipeline/batch_layout.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <ranges>
#include <stdexcept>

#include "ops/core/text.hpp"

namespace penstock::ops {
namespace {

// An empty list has no type of its own, nor any axis but its first.
bool is_empty_list(const Shape& shape) { return shape.rank() == 1 && shape[0] == 0; }

bool can_pad_to(const TensorSpec& row, const TensorSpec& longest) {
  if (is_empty_list(row.shape)) return longest.shape.rank() != 0;
  return row.shape.rank() == longest.shape.rank() &&
         (row.type == longest.type || row.shape.elements() == 0);
}

Shape covering(const Shape& one, const Shape& other) {
  std::array<std::int64_t, Shape::max_rank> sizes{};
  for (std::size_t axis = 0; axis < one.rank(); ++axis)
    sizes[axis] = std::max(one[axis], other[axis]);
  return Shape(std::span(sizes).first(one.rank()));
}

template <class Bits>
void fill_with(std::uint64_t bits, std::span<std::byte> out) {
  const std::size_t count = out.size() / sizeof(Bits);
  std::fill_n(std::start_lifetime_as_array<Bits>(out.data(), count), count,
              static_cast<Bits>(bits));
}

// Copies an array of shape `sizes` into the leading corner of one of shape `room`; pads the rest.
void copy_padded(std::span<const std::byte> in, std::span<const std::int64_t> sizes,
                 std::span<std::byte> out, std::span<const std::int64_t> room, auto fill) {
  std::size_t done = in.size();
  if (in.empty() || std::ranges::equal(sizes.subspan(1), room.subspan(1))) {
    std::ranges::copy(in, out.begin());
  } else {
    const auto count = static_cast<std::size_t>(sizes[0]);
    const std::size_t from = in.size() / count;
    const std::size_t to = out.size() / static_cast<std::size_t>(room[0]);
    for (std::size_t i = 0; i < count; ++i) {
      copy_padded(in.subspan(i * from, from), sizes.subspan(1), out.subspan(i * to, to),
                  room.subspan(1), fill);
    }
    done = count * to;
  }
  fill(out.subspan(done));
}

std::string names_of_columns(const Schema& schema, std::size_t count) {
  return joined(std::views::iota(0UZ, count), [&](std::size_t i) { return schema.name_of(i); });
}

}  // namespace

void BatchLayout::make(const BatchOp& batches, std::span<const TensorRow> known, BatchInfo& info) {
  const BatchOptions& options = batches.options();
  const TensorRow& first = known.front();
  batches_ = &batches;
  schema_ = first.schema;
  first_id_ = first.id;
  layouts_.clear();
  info.schema = schema_->shared_from_this();
  info.ids.resize(info.rows);
  info.columns.clear();
  info.columns.reserve(first.size() + 1);

  for (std::size_t column = 0; column < first.size(); ++column) {
    ColumnLayout& place = layouts_.emplace_back(first[column].spec(), /*stride=*/0,
                                                /*is_normalized=*/false, options.pad, first.id);
    if (is_string(place.spec.type)) {
      info.strings.resize(first.size());
      info.strings[column].resize(info.rows);
      info.columns.push_back({place.spec.type, Shape::empty()});
      continue;
    }
    if (!options.column_pads.empty()) {
      const auto own = options.column_pads.find(schema_->name_of(column));
      if (own != options.column_pads.end()) place.pad = own->second;
    }
    for (const TensorRow& row : place.pad ? known : known.first(0)) {
      if (column >= row.size()) continue;
      if (is_empty_list(place.spec.shape) && row[column].shape().rank() > 1) {
        place.spec = row[column].spec();
        place.model = row.id;
      }
      if (row[column].shape().rank() != place.spec.shape.rank()) continue;
      if (place.spec.shape.elements() == 0) {
        place.spec.type = row[column].type();
        place.model = row.id;
      }
      if (row[column].shape() != place.spec.shape)
        place.spec.shape = covering(place.spec.shape, row[column].shape());
    }
    if (place.pad) place.pad_bits = element_bits(place.spec.type, *place.pad);
    place.is_normalized = options.normalize && first.role_of(column) == Role::image;
    const TensorSpec one =
        place.is_normalized ? batches.normalizer().result_for(place.spec) : place.spec;
    place.stride = one.bytes();
    info.columns.push_back({one.type, one.shape.stacked(info.rows)});
  }
  for (const auto& [name, value] : options.column_pads) {
    if (schema_->find(name)) continue;
    throw std::invalid_argument(formatted("pad names the column {}, but the columns are {}", name,
                                          names_of_columns(*schema_, first.size())));
  }
  if (options.with_index) info.columns.push_back({DataType::int64, Shape().stacked(info.rows)});
  sizes_.assign_range(info.columns | std::views::transform(&TensorSpec::bytes));
}

void BatchLayout::write(const TensorRow& row, std::size_t index,
                        std::span<const std::span<std::byte>> memory, BatchInfo& info) const {
  if (row.size() != layouts_.size() ||
      (row.schema != schema_ && row.schema->columns() != schema_->columns())) {
    refuse(row, first_id_,
           formatted("it has the columns ({}), and that ({})",
                     names_of_columns(*row.schema, row.size()),
                     names_of_columns(*schema_, layouts_.size())));
  }
  for (std::size_t column = 0; column < layouts_.size(); ++column) {
    const ColumnLayout& place = layouts_[column];
    const Tensor& tensor = row[column];
    std::byte* const out = memory[column].data() + index * place.stride;
    if (is_string(place.spec.type) && tensor.type() == place.spec.type) {
      info.strings[column][index] = tensor.chars();
    } else if (tensor.spec() != place.spec) {
      write_unequal(row, column, out);
    } else if (place.is_normalized) {
      batches_->normalizer()(tensor, out);
    } else if (place.stride != 0) {
      std::memcpy(out, tensor.bytes().data(), place.stride);
    }
  }
  info.ids[index] = row.id;
  if (batches_->options().with_index)
    std::memcpy(&memory.back()[index * sizeof row.id], &row.id, sizeof row.id);
}

void BatchLayout::write_unequal(const TensorRow& row, std::size_t column, std::byte* out) const {
  const ColumnLayout& place = layouts_[column];
  const Tensor& tensor = row[column];
  const bool is_paddable = can_pad_to(tensor.spec(), place.spec);
  if (!place.pad || !is_paddable) {
    refuse(row, place.model,
           formatted("its column {} is {}, and that row's is {}{}", schema_->name_of(column),
                     to_string(tensor.spec()), to_string(place.spec),
                     is_paddable ? "; set pad to pad them" : ""));
  }
  if (!place.is_normalized) return pad(tensor, column, out);
  Tensor image(place.spec);
  pad(tensor, column, image.mutable_bytes().data());
  batches_->normalizer()(image, out);
}

void BatchLayout::pad(const Tensor& tensor, std::size_t column, std::byte* out) const {
  const ColumnLayout& place = layouts_[column];
  const std::optional<std::uint64_t> bits = place.pad_bits;
  if (!bits) {
    throw std::invalid_argument(formatted("the column {} is {}, and cannot be padded with {}",
                                          schema_->name_of(column), to_string(place.spec.type),
                                          *place.pad));
  }
  const std::size_t size = size_of(place.spec.type);
  const auto fill = size == 1   ? fill_with<std::uint8_t>
                    : size == 2 ? fill_with<std::uint16_t>
                    : size == 4 ? fill_with<std::uint32_t>
                                : fill_with<std::uint64_t>;
  copy_padded(tensor.bytes(), tensor.shape().sizes(), {out, place.spec.bytes()},
              place.spec.shape.sizes(), [&](std::span<std::byte> rest) { fill(*bits, rest); });
}

void BatchLayout::refuse(const TensorRow& row, std::uint64_t model,
                         const std::string& cause) const {
  const MappableOp& input = batches_->input();
  throw std::invalid_argument(
      formatted("cannot batch {} with {}: {}", input.name_of(row.id), input.name_of(model), cause));
}

}  // namespace penstock::ops
