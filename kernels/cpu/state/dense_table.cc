#include "kernels/cpu/state/dense_table.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "kernels/cpu/common/interruptible_copy.h"
#include "kernels/cpu/common/rows.h"
#include "kernels/cpu/common/strided_copy.h"
#include "kernels/cpu/text/strings.h"
#include "kernels/ops/text/murmur_hash.h"
#include "tensor/interrupt.h"

namespace partita {
namespace {

bool IsKeyAt(const Tensor& keys, int64_t index, const Tensor& key) {
  PollInterrupt(key.size());
  if (key.dtype() != DType::kString)
    return std::memcmp(keys.data() + index * key.byte_size(), key.data(), key.byte_size()) == 0;
  return std::ranges::equal(keys.values<std::string>().subspan(index * key.size(), key.size()),
                            key.values<std::string>());
}

uint64_t HashOfKeyAt(const Tensor& keys, int64_t index, int64_t key_size) {
  uint64_t hash = 0;
  for (int64_t i = index * key_size; i < (index + 1) * key_size; ++i) {
    const uint64_t part = keys.dtype() == DType::kString
                              ? MurmurHash64(keys.data<std::string>()[i])
                              : static_cast<uint64_t>(IntegerAt(keys, i));
    if (key_size == 1) return part;
    hash ^= part + 0x9e3779b97f4a7800 + (hash << 10) + (hash >> 4);
  }
  return hash;
}

absl::StatusOr<Tensor> ZeroRows(const KernelContext& context, DType dtype, int64_t rows,
                                const Shape& row_shape) {
  ASSIGN_OR_RETURN(const Shape shape, Shape::Create(Join(Dims{rows}, row_shape.dims())));
  return InterruptibleZeros(context.allocator(), dtype, shape);
}

}  // namespace

absl::Status CheckNoMarkers(const DenseLayout& layout, const Tensor& keys) {
  const int64_t count = keys.size() / layout.empty_key.size();
  for (int64_t i = 0; i < count; ++i) {
    if (IsKeyAt(keys, i, layout.empty_key))
      return InvalidArgument("key ", i, " is the table's empty_key");
    if (IsKeyAt(keys, i, layout.deleted_key))
      return InvalidArgument("key ", i, " is the table's deleted_key");
  }
  return absl::OkStatus();
}

int64_t BucketsFor(const DenseLayout& layout, const Table& table, int64_t more) {
  // An import may have brought a number that probing cannot use.
  auto buckets = static_cast<int64_t>(std::bit_ceil<uint64_t>(
      table.buckets() > 0 ? std::max<int64_t>(table.buckets(), 4) : layout.initial_buckets));
  const auto keys = static_cast<double>(table.size() + more);
  while (keys > static_cast<double>(buckets) * layout.max_load_factor &&
         buckets <= Shape::kMaxElements)
    buckets *= 2;
  return buckets;
}

absl::StatusOr<std::pair<Tensor, Tensor>> ExportBuckets(const KernelContext& context,
                                                        const DenseLayout& layout,
                                                        const Table& table) {
  ASSIGN_OR_RETURN((const auto [keys, values]), table.Export(context.allocator()));
  const Tensor& empty = layout.empty_key;
  const int64_t buckets = BucketsFor(layout, table, 0);
  ASSIGN_OR_RETURN(Tensor key_buckets, ZeroRows(context, keys.dtype(), buckets, {empty.size()}));
  ASSIGN_OR_RETURN(Tensor value_buckets, ZeroRows(context, values.dtype(), buckets,
                                                  {table.spec().value_shape.num_elements()}));
  RETURN_IF_ERROR(
      context.RequireMemory(buckets, HeapBytes(empty.dtype(), empty.data(), empty.size())));
  const RowLayout key_rows(keys, 1);
  const RowLayout value_rows(values, 1);
  for (int64_t bucket = 0; bucket < buckets; ++bucket) key_rows.Copy(empty, 0, key_buckets, bucket);
  for (int64_t i = 0; i < table.size(); ++i) {
    // These steps reach every bucket, and some are always empty.
    auto bucket = static_cast<int64_t>(HashOfKeyAt(keys, i, empty.size()) % buckets);
    for (int64_t step = 1; !IsKeyAt(key_buckets, bucket, empty); ++step)
      bucket = (bucket + step) % buckets;
    key_rows.Copy(keys, i, key_buckets, bucket);
    value_rows.Copy(values, i, value_buckets, bucket);
  }
  return std::pair(std::move(key_buckets), std::move(value_buckets));
}

absl::StatusOr<std::pair<Tensor, Tensor>> FilledBuckets(const KernelContext& context,
                                                        const DenseLayout& layout,
                                                        const Shape& value_shape,
                                                        const Tensor& keys, const Tensor& values) {
  const int64_t buckets = keys.rank() > 0 ? keys.dim(0) : 0;
  if (keys.shape().dims() != Dims{buckets, layout.empty_key.size()} ||
      values.shape().dims() != Dims{buckets, value_shape.num_elements()}) {
    return InvalidArgument("each bucket must be a row of ", layout.empty_key.size(),
                           " keys and a row of ", value_shape.num_elements(),
                           " values, but they have shapes ", keys.shape(), " and ", values.shape());
  }
  const auto is_filled = [&](int64_t bucket) {
    return !IsKeyAt(keys, bucket, layout.empty_key) && !IsKeyAt(keys, bucket, layout.deleted_key);
  };
  int64_t count = 0;
  for (int64_t bucket = 0; bucket < buckets; ++bucket) count += is_filled(bucket) ? 1 : 0;
  ASSIGN_OR_RETURN(Tensor filled_keys,
                   ZeroRows(context, keys.dtype(), count, layout.empty_key.shape()));
  ASSIGN_OR_RETURN(Tensor filled_values, ZeroRows(context, values.dtype(), count, value_shape));
  const RowLayout key_rows(keys, 1);
  const RowLayout value_rows(values, 1);
  for (int64_t bucket = 0, row = 0; bucket < buckets; ++bucket) {
    if (!is_filled(bucket)) continue;
    key_rows.Copy(keys, bucket, filled_keys, row);
    value_rows.Copy(values, bucket, filled_values, row++);
  }
  return std::pair(std::move(filled_keys), std::move(filled_values));
}

}  // namespace partita
