// Kernels for Where, the Unique ops, ListDiff, LowerBound, UpperBound, Bucketize, Cumsum, Cumprod
// and CumulativeLogsumexp.

#include <algorithm>
#include <bit>
#include <cmath>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "formats/tensor/tensor_bytes.h"
#include "kernels/cpu/common/element_types.h"
#include "kernels/cpu/common/interruptible_copy.h"
#include "kernels/cpu/common/rows.h"
#include "kernels/cpu/common/via_float.h"
#include "kernels/framework/kernel.h"
#include "tensor/dispatch.h"
#include "tensor/interrupt.h"

namespace partita {
namespace {

absl::Status Where(KernelContext& context) {
  const Tensor& input = context.input(0);
  ASSIGN_OR_RETURN(Tensor mask, context.Allocate(DType::kBool, input.shape()));
  int64_t count = 0;
  InterruptibleFor(input.size(), 4, [&](int64_t begin, int64_t end) {
    bool* flags = mask.mutable_data<bool>();
    Visit<PlainTypes>(input.dtype(), [&]<typename T>() {
      using Compared = ArithmeticType<T>;
      std::transform(input.data<T>() + begin, input.data<T>() + end, flags + begin,
                     [](T value) { return ConvertElement<Compared>(value) != Compared(); });
    });
    count += std::count(flags + begin, flags + end, true);
  });
  RETURN_IF_ERROR(context.AllocateOutput(0, {count, input.rank()}));
  auto* out = context.output(0).mutable_data<int64_t>();
  Dims position(input.rank(), 0);
  for (const bool is_set : mask.values<bool>()) {
    PollInterrupt();
    if (is_set) out = std::ranges::copy(position, out).out;
    for (int axis = input.rank() - 1; axis >= 0 && ++position[axis] == input.dim(axis); --axis)
      position[axis] = 0;
  }
  return absl::OkStatus();
}

// Appends a hash key for the element, such that two keys are equal exactly if the elements are.
// Returns false for NaN, which equals nothing.
bool AppendKey(const Tensor& tensor, int64_t index, std::string& key) {
  if (tensor.dtype() == DType::kString) {
    PollInterrupt(std::ssize(tensor.data<std::string>()[index]));
    key += TensorToBytes(tensor.View(index, {}));
    return true;
  }
  PollInterrupt();
  bool is_comparable = true;
  Visit<PlainTypes>(tensor.dtype(), [&]<typename T>() {
    using Compared = ArithmeticType<T>;
    // The addition turns -0 into 0.
    const auto value =
        static_cast<Compared>(ConvertElement<Compared>(tensor.data<T>()[index]) + Compared());
    is_comparable = std::equal_to<>()(value, value);
    key.append(reinterpret_cast<const char*>(&value), sizeof(value));
  });
  return is_comparable;
}

// Maps an element's key to its position. The map is sharded to keep each rehash short, since a
// rehash cannot be interrupted.
class FirstOccurrences {
 public:
  explicit FirstOccurrences(int64_t most_keys) : shards_(1 + most_keys / kKeysPerShard) {}

  // Keys must be moved into the map, because it does not survive a copy that throws.
  absl::flat_hash_map<std::string, int64_t>& ShardOf(std::string_view key) {
    return shards_[shards_.size() == 1 ? 0 : std::hash<std::string_view>()(key) % shards_.size()];
  }

 private:
  static constexpr int64_t kKeysPerShard = 1 << 17;

  std::vector<absl::flat_hash_map<std::string, int64_t>> shards_;
};

constexpr int64_t kBytesPerKey = 64;

absl::Status Unique(const int& axis, KernelContext& context) {
  const Tensor& input = context.input(0);
  const int64_t length = input.dim(axis);
  const int64_t outer = input.size() == 0 ? 0 : input.shape().Product(0, axis);
  const int64_t inner = input.shape().Product(axis + 1, input.rank());
  RETURN_IF_ERROR(context.RequireMemory(length, kBytesPerKey));
  RETURN_IF_ERROR(context.AllocateOutput(1, {length}));
  FirstOccurrences places(length);
  std::vector<int64_t> firsts;
  std::vector<int64_t> counts;
  std::string key;
  for (int64_t position = 0; position < length; ++position) {
    PollInterrupt();
    key.clear();
    bool is_comparable = true;
    for (int64_t k = 0; k < outer * inner; ++k)
      is_comparable &= AppendKey(input, (k / inner * length + position) * inner + k % inner, key);
    const int64_t place =
        is_comparable
            ? places.ShardOf(key).try_emplace(std::string(key), firsts.size()).first->second
            : std::ssize(firsts);
    if (place == std::ssize(firsts)) {
      firsts.push_back(position);
      counts.push_back(0);
    }
    ++counts[place];
    if (!SetIntegerAt(context.output(1), position, place))
      return InvalidArgument(context.output_dtype(1), " cannot index so many values");
  }

  Dims dims = input.shape().dims();
  dims[axis] = std::ssize(firsts);
  RETURN_IF_ERROR(context.AllocateOutput(0, dims));
  const size_t run = inner * DTypeSize(input.dtype());
  for (int64_t k = 0; k < outer * dims[axis]; ++k) {
    const int64_t source = k / dims[axis] * length + firsts[k % dims[axis]];
    InterruptibleCopy(input.dtype(), input.data() + source * run,
                      context.output(0).mutable_data() + k * run, inner);
  }
  if (context.num_outputs() < 3) return absl::OkStatus();
  RETURN_IF_ERROR(context.AllocateOutput(2, {dims[axis]}));
  for (int64_t place = 0; place < dims[axis]; ++place) {
    PollInterrupt();
    SetIntegerAt(context.output(2), place, counts[place]);
  }
  return absl::OkStatus();
}

absl::Status ListDiff(KernelContext& context) {
  const Tensor& x = context.input(0);
  const Tensor& y = context.input(1);
  RETURN_IF_ERROR(context.RequireMemory(x.size() + y.size(), kBytesPerKey));
  FirstOccurrences unwanted(y.size());
  for (int64_t i = 0; i < y.size(); ++i) {
    if (std::string key; AppendKey(y, i, key)) unwanted.ShardOf(key).try_emplace(std::move(key), i);
  }
  std::vector<int64_t> kept;
  for (int64_t i = 0; i < x.size(); ++i) {
    if (std::string key; !AppendKey(x, i, key) || !unwanted.ShardOf(key).contains(key))
      kept.push_back(i);
  }
  for (const int output : {0, 1})
    RETURN_IF_ERROR(context.AllocateOutput(output, {std::ssize(kept)}));
  const RowLayout element(x, 1);
  for (int64_t i = 0; i < std::ssize(kept); ++i) {
    element.Copy(x, kept[i], context.output(0), i);
    if (!SetIntegerAt(context.output(1), i, kept[i]))
      return InvalidArgument(context.output_dtype(1), " cannot index so many values");
  }
  return absl::OkStatus();
}

// Finds where each value would be inserted in its sorted row: before equal elements, or after them
// if `is_upper`.
template <typename T>
absl::Status Bound(const bool& is_upper, KernelContext& context) {
  const int64_t length = context.input(0).dim(1);
  const Tensor& values = context.input(1);
  const int64_t cost = 16 * std::bit_width<uint64_t>(length + 1);
  context.ParallelFor(values.size(), cost, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      const T* row = context.input(0).data<T>() + i / values.dim(1) * length;
      const T value = values.data<T>()[i];
      const T* place = std::partition_point(row, row + length, [&](T element) {
        return is_upper ? !(value < element) : element < value;
      });
      SetIntegerAt(context.output(0), i, place - row);
    }
  });
  return absl::OkStatus();
}

template <typename T>
absl::Status Bucketize(const std::vector<float>& boundaries, KernelContext& context) {
  std::ranges::transform(
      context.input(0).values<T>(), context.output(0).mutable_data<int32_t>(), [&](T value) {
        PollInterrupt();
        return static_cast<int32_t>(std::upper_bound(boundaries.begin(), boundaries.end(), value) -
                                    boundaries.begin());
      });
  return absl::OkStatus();
}

struct Scan {
  int axis = 0;
  bool is_exclusive = false;
  bool is_reversed = false;
};

// Each of these three gives a scan's identity and its binary operation.
struct Sum {
  static constexpr float kStart = 0;
  template <typename T>
  static T Combine(T a, T b) {
    return a + b;
  }
};

struct Product {
  static constexpr float kStart = 1;
  template <typename T>
  static T Combine(T a, T b) {
    return a * b;
  }
};

struct LogSumExp {
  static constexpr float kStart = -INFINITY;
  template <typename T>
  static T Combine(T a, T b) {
    if (a < b) std::swap(a, b);
    // The difference of two infinities would be NaN.
    return std::isinf(b) ? a : a + std::log1p(std::exp(b - a));
  }
};

template <typename T, typename Total>
absl::Status RunScan(const Scan& scan, KernelContext& context) {
  const Shape& shape = context.input(0).shape();
  const int64_t length = shape[scan.axis];
  const int64_t inner = shape.Product(scan.axis + 1, shape.rank());
  const int64_t step = scan.is_reversed ? -inner : inner;
  context.ParallelFor(
      shape.Product(0, scan.axis), 4 * length * inner, [&](int64_t begin, int64_t end) {
        for (int64_t block = begin; block < end; ++block) {
          const int64_t first = (block * length + (scan.is_reversed ? length - 1 : 0)) * inner;
          const T* in = context.input(0).data<T>() + first;
          T* out = context.output(0).mutable_data<T>() + first;
          for (int64_t k = 0; k < inner; ++k) out[k] = scan.is_exclusive ? T(Total::kStart) : in[k];
          for (int64_t i = 1; i < length; ++i) {
            PollInterrupt(16 * inner);
            const T* before = out + (i - 1) * step;
            const T* next = in + (scan.is_exclusive ? i - 1 : i) * step;
            for (int64_t k = 0; k < inner; ++k)
              out[i * step + k] = Total::Combine(before[k], next[k]);
          }
        }
      });
  return absl::OkStatus();
}

absl::StatusOr<Kernel> MakeUnique(const OpContext& op) {
  if (op.num_inputs() == 1 || op.shape(1).num_elements() == 0) return MakeKernel(Unique, 0);
  ASSIGN_OR_RETURN(const int axis, op.AxisInput(1, op.rank(0)));
  return MakeKernel(Unique, axis);
}

absl::StatusOr<Kernel> MakeBucketize(const OpContext& op) {
  return Dispatch<IndexTypes::With<float, double>>(op.dtype(0), [&]<typename T>() {
    return MakeKernel(Bucketize<T>, op.attrs().Floats("boundaries"));
  });
}

absl::StatusOr<Kernel> MakeBound(const OpContext& op) {
  return Dispatch<RealTypes>(
      op.dtype(0), [&]<typename T>() { return MakeKernel(Bound<T>, op.name() == "UpperBound"); });
}

template <typename Types, typename Total>
absl::StatusOr<Kernel> MakeScan(const OpContext& op) {
  Scan scan{.is_exclusive = op.attrs().Bool("exclusive"),
            .is_reversed = op.attrs().Bool("reverse")};
  ASSIGN_OR_RETURN(scan.axis, op.AxisInput(1, op.rank(0)));
  return Dispatch<Types>(
      op.dtype(0), [&]<typename T>() { return MakeKernel(RunScan<WrappingType<T>, Total>, scan); });
}

}  // namespace

void AddSearchKernels(KernelRegistry& kernels) {
  kernels.Add("Where", Where);
  for (const char* name : {"Unique", "UniqueV2", "UniqueWithCounts", "UniqueWithCountsV2"})
    kernels.Add(name, MakeUnique);
  kernels.Add("ListDiff", ListDiff);
  for (const char* name : {"LowerBound", "UpperBound"}) kernels.Add(name, ViaFloat(MakeBound));
  kernels.Add("Bucketize", MakeBucketize);
  kernels.Add("Cumsum", ViaFloat(MakeScan<NumberTypes, Sum>));
  kernels.Add("Cumprod", ViaFloat(MakeScan<NumberTypes, Product>));
  kernels.Add("CumulativeLogsumexp", ViaFloat(MakeScan<FloatTypes, LogSumExp>));
}

}  // namespace partita
