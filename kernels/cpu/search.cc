#include <algorithm>
#include <cmath>
#include <numeric>

#include "absl/container/flat_hash_map.h"
#include "formats/tensor_bytes.h"
#include "kernels/cpu/families.h"
#include "kernels/cpu/via_float.h"
#include "kernels/tensor/dispatch.h"

namespace partita {
namespace {

absl::Status Where(KernelContext& context) {
  const Tensor& input = context.input(0);
  ASSIGN_OR_RETURN(Tensor mask, context.Allocate(DType::kBool, input.shape()));
  Visit<PlainTypes>(input.dtype(), [&]<typename T>() {
    using Compared = std::conditional_t<kIsHalf<T>, float, T>;
    std::ranges::transform(input.values<T>(), mask.mutable_data<bool>(),
                           [](T value) { return ConvertElement<Compared>(value) != Compared(); });
  });
  RETURN_IF_ERROR(
      context.AllocateOutput(0, {std::ranges::count(mask.values<bool>(), true), input.rank()}));
  auto* out = context.output(0).mutable_data<int64_t>();
  Dims position(input.rank(), 0);
  for (const bool is_set : mask.values<bool>()) {
    if (is_set) out = std::ranges::copy(position, out).out;
    for (int axis = input.rank() - 1; axis >= 0 && ++position[axis] == input.dim(axis); --axis)
      position[axis] = 0;
  }
  return absl::OkStatus();
}

// Appends bytes that are equal just if the elements are. False for NaN, which
// equals nothing.
bool AppendKey(const Tensor& tensor, int64_t index, std::string& key) {
  if (tensor.dtype() == DType::kString) {
    key += TensorToBytes(tensor.View(index, {}));
    return true;
  }
  bool is_comparable = true;
  Visit<PlainTypes>(tensor.dtype(), [&]<typename T>() {
    using Compared = std::conditional_t<kIsHalf<T>, float, T>;
    // The addition turns -0 into 0.
    const auto value =
        static_cast<Compared>(ConvertElement<Compared>(tensor.data<T>()[index]) + Compared());
    is_comparable = std::equal_to<>()(value, value);
    key.append(reinterpret_cast<const char*>(&value), sizeof(value));
  });
  return is_comparable;
}

absl::Status Unique(const int& axis, KernelContext& context) {
  const Tensor& input = context.input(0);
  const int64_t length = input.dim(axis);
  const int64_t outer = input.size() == 0 ? 0 : input.shape().Product(0, axis);
  const int64_t inner = input.shape().Product(axis + 1, input.rank());
  RETURN_IF_ERROR(context.RequireMemory(length, 64));
  RETURN_IF_ERROR(context.AllocateOutput(1, {length}));
  absl::flat_hash_map<std::string, int64_t> places;
  std::vector<int64_t> firsts;
  std::vector<int64_t> counts;
  std::string key;
  for (int64_t position = 0; position < length; ++position) {
    key.clear();
    bool is_comparable = true;
    for (int64_t k = 0; k < outer * inner; ++k)
      is_comparable &= AppendKey(input, (k / inner * length + position) * inner + k % inner, key);
    const int64_t place =
        is_comparable ? places.try_emplace(key, firsts.size()).first->second : std::ssize(firsts);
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
    CopyElements(input.dtype(), input.data() + source * run,
                 context.output(0).mutable_data() + k * run, inner);
  }
  if (context.num_outputs() < 3) return absl::OkStatus();
  RETURN_IF_ERROR(context.AllocateOutput(2, {dims[axis]}));
  for (int64_t place = 0; place < dims[axis]; ++place)
    SetIntegerAt(context.output(2), place, counts[place]);
  return absl::OkStatus();
}

// Integers that are ordered as the elements are, with NaN the largest. So one
// sort serves every dtype.
template <typename T>
uint64_t RankOf(T value) {
  constexpr uint64_t kSign = uint64_t{1} << 63;
  if constexpr (std::is_unsigned_v<T>) {
    return value;
  } else if constexpr (std::is_integral_v<T>) {
    return static_cast<uint64_t>(int64_t{value}) ^ kSign;
  } else {
    const double wide = ConvertElement<double>(value) + 0.0;
    const auto bits = std::bit_cast<uint64_t>(wide);
    if (std::isnan(wide)) return ~uint64_t{0};
    return (bits & kSign) != 0 ? ~bits : bits | kSign;
  }
}

// Equal elements keep their order.
absl::Status TopK(KernelContext& context) {
  const Tensor& input = context.input(0);
  const int64_t length = input.dim(-1);
  const int64_t k = context.output(0).dim(-1);
  const size_t width = DTypeSize(input.dtype());
  using Candidate = std::pair<uint64_t, int64_t>;
  RETURN_IF_ERROR(
      context.RequireMemory(length * context.runner().num_threads(), sizeof(Candidate)));
  context.ParallelFor(input.size() / length, 16 * length, [&](int64_t begin, int64_t end) {
    std::vector<Candidate> candidates(length);
    for (int64_t row = begin; row < end; ++row) {
      Visit<RealTypes::With<Half, BFloat16>>(input.dtype(), [&]<typename T>() {
        for (int64_t i = 0; i < length; ++i)
          candidates[i] = {~RankOf(input.data<T>()[row * length + i]), i};
      });
      std::ranges::nth_element(candidates, candidates.begin() + k - 1);
      std::sort(candidates.begin(), candidates.begin() + k);
      for (int64_t i = 0; i < k; ++i) {
        const int64_t position = candidates[i].second;
        std::copy_n(input.data() + (row * length + position) * width, width,
                    context.output(0).mutable_data() + (row * k + i) * width);
        SetIntegerAt(context.output(1), row * k + i, position);
      }
    }
  });
  return absl::OkStatus();
}

// A target is not among the best if it is out of range, or its row is not finite.
absl::Status InTopK(KernelContext& context) {
  const int64_t classes = context.input(0).dim(1);
  const int64_t k = IntegerAt(context.input(2), 0);
  for (int64_t row = 0; row < context.input(0).dim(0); ++row) {
    const std::span<const float> scores =
        context.input(0).values<float>().subspan(row * classes, classes);
    const int64_t target = IntegerAt(context.input(1), row);
    context.output(0).mutable_data<bool>()[row] =
        target >= 0 && target < classes &&
        std::ranges::all_of(
            scores, [](float score) { return std::isfinite(score); }) &&
        std::ranges::count_if(scores, [&](float score) { return score > scores[target]; }) < k;
  }
  return absl::OkStatus();
}

template <typename T>
absl::Status Bucketize(const std::vector<float>& boundaries, KernelContext& context) {
  std::ranges::transform(
      context.input(0).values<T>(), context.output(0).mutable_data<int32_t>(), [&](T value) {
        return static_cast<int32_t>(std::upper_bound(boundaries.begin(), boundaries.end(), value) -
                                    boundaries.begin());
      });
  return absl::OkStatus();
}

struct Scan {
  int axis = 0;
  bool is_exclusive = false;
  bool is_reversed = false;
  bool multiplies = false;
};

template <typename T>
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
          for (int64_t k = 0; k < inner; ++k)
            out[k] = scan.is_exclusive ? T(scan.multiplies ? 1 : 0) : in[k];
          for (int64_t i = 1; i < length; ++i) {
            const T* before = out + (i - 1) * step;
            const T* next = in + (scan.is_exclusive ? i - 1 : i) * step;
            for (int64_t k = 0; k < inner; ++k)
              out[i * step + k] = scan.multiplies ? before[k] * next[k] : before[k] + next[k];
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

absl::StatusOr<Kernel> MakeScan(const OpContext& op) {
  Scan scan{.is_exclusive = op.attrs().Bool("exclusive"),
            .is_reversed = op.attrs().Bool("reverse"),
            .multiplies = op.name() == "Cumprod"};
  ASSIGN_OR_RETURN(scan.axis, op.AxisInput(1, op.rank(0)));
  return Dispatch<NumberTypes>(op.dtype(0),
                               [&]<typename T>() { return MakeKernel(RunScan<T>, scan); });
}

}  // namespace

void AddSearchKernels(KernelRegistry& kernels) {
  kernels.Add("Where", Where);
  for (const char* name : {"Unique", "UniqueV2", "UniqueWithCounts", "UniqueWithCountsV2"})
    kernels.Add(name, MakeUnique);
  kernels.Add("TopKV2", TopK);
  kernels.Add("InTopKV2", InTopK);
  kernels.Add("Bucketize", MakeBucketize);
  for (const char* name : {"Cumsum", "Cumprod"}) kernels.Add(name, ViaFloat(MakeScan));
}

}  // namespace partita
