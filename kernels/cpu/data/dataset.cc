// Kernels for the sources RangeDataset, TensorDataset and TensorSliceDataset, and for Repeat, Take,
// Skip, Concatenate, Zip, Prefetch, Rewrite and Options datasets.

#include "kernels/cpu/data/dataset.h"

#include <limits>

#include "absl/numeric/int128.h"
#include "kernels/cpu/common/rows.h"
#include "kernels/cpu/simd/convert.h"
#include "kernels/framework/kernel.h"
#include "kernels/framework/resource_access.h"
#include "tensor/reference_tracer.h"

namespace partita {

void Dataset::Trace(ReferenceTracer& tracer) const {
  for (const Tensor& input : inputs) input.Trace(tracer);
  tracer.AddShared(shared.target);
}

absl::StatusOr<DatasetRef> AsDataset(const Tensor& tensor) {
  if (tensor.dtype() == DType::kVariant && tensor.rank() == 0) {
    if (auto dataset = std::dynamic_pointer_cast<const Dataset>(tensor.scalar<Variant>()))
      return dataset;
  }
  return InvalidArgument("a tensor of ", tensor.dtype(), tensor.shape(), " holds no dataset");
}

Dataset::Start Stepping(DatasetCursor::Step step) {
  return [step = std::move(step)](DatasetCursor&, const KernelEnv&) { return step; };
}

Dataset::Start SteppingOverInput(DatasetCursor::Step step) {
  return [step = std::move(step)](DatasetCursor& cursor,
                                  const KernelEnv& env) -> absl::StatusOr<DatasetCursor::Step> {
    RETURN_IF_ERROR(cursor.OpenInput(0, env));
    return step;
  };
}

absl::Status SetDataset(KernelContext& context, DatasetParts parts) {
  constexpr size_t kMaxOptionBytes = 64 << 10;
  auto dataset = std::make_shared<Dataset>();
  dataset->inputs = InputsFrom(context, 0);
  dataset->start = std::move(parts.start);
  dataset->cardinality = parts.cardinality;
  if (parts.shared != nullptr)
    dataset->shared = context.resources().NewAnonymous("dataset", std::move(parts.shared));
  for (const Tensor* input : context.inputs()) {
    RETURN_IF_ERROR(dataset->AccountForNesting(*input));
    // Concatenating serialised Protobuf messages merges them.
    if (const DatasetRef source = AsDataset(*input).value_or(nullptr);
        source != nullptr && !dataset->options.ends_with(source->options))
      dataset->options += source->options;
  }
  dataset->options += parts.options;
  if (dataset->options.size() > kMaxOptionBytes)
    return ResourceExhausted("a dataset's options may have ", kMaxOptionBytes, " bytes");
  *context.output(0).mutable_data<Variant>() = std::move(dataset);
  return absl::OkStatus();
}

absl::Status CheckElement(const Attrs& node, const Element& element) {
  const std::vector<DType>& dtypes = node.Types("output_types");
  const std::vector<PartialShape>& shapes = node.Shapes("output_shapes");
  if (element.size() != dtypes.size() || element.size() != shapes.size()) {
    return InvalidArgument("an element has ", element.size(), " components, but the node lists ",
                           dtypes.size(), " dtypes and ", shapes.size(), " shapes");
  }
  for (size_t i = 0; i < element.size(); ++i) {
    if (element[i].dtype() == dtypes[i] && shapes[i].Accepts(element[i].shape())) continue;
    return InvalidArgument("component ", i, " is ", element[i].dtype(), element[i].shape(),
                           ", but must be ", dtypes[i], shapes[i]);
  }
  return absl::OkStatus();
}

namespace {

int64_t Clamped(absl::int128 count) {
  return count > std::numeric_limits<int64_t>::max() ? Dataset::kUnknown
                                                     : static_cast<int64_t>(count);
}

// For a dataset that can make any element from its inputs and the element's number.
template <typename Make>
absl::Status SetNumbered(KernelContext& context, int64_t count, int64_t cardinality, Make make) {
  auto step = [=, next = int64_t{0}](DatasetCursor& cursor,
                                     const KernelEnv& env) mutable -> NextElement {
    if (next == count) return std::nullopt;
    return make(cursor.dataset().inputs, next++, env);
  };
  return SetDataset(context, {.cardinality = cardinality, .start = Stepping(step)});
}

absl::Status Range(const std::vector<DType>& dtypes, KernelContext& context) {
  const int64_t start = context.input(0).scalar<int64_t>();
  const int64_t step = context.input(2).scalar<int64_t>();
  if (step == 0) return InvalidArgument("the step must not be zero");
  if (dtypes.size() != 1 || !kNumberTypes.contains(dtypes[0]))
    return InvalidArgument("a range has one component, of numbers");
  const absl::int128 span = absl::int128(context.input(1).scalar<int64_t>()) - start;
  const absl::int128 count = std::max<absl::int128>((span + step - (step > 0 ? 1 : -1)) / step, 0);
  // TensorFlow uses the largest limit to mean a range without end.
  const bool is_endless = context.input(1).scalar<int64_t>() == std::numeric_limits<int64_t>::max();
  return SetNumbered(context, Clamped(count), is_endless ? Dataset::kInfinite : Clamped(count),
                     [=, dtype = dtypes[0]](const Element&, int64_t index,
                                            const KernelEnv& env) -> absl::StatusOr<Element> {
                       ASSIGN_OR_RETURN(Tensor value,
                                        Convert(env, Tensor::Scalar(start + index * step), dtype));
                       return Element{std::move(value)};
                     });
}

absl::StatusOr<Kernel> MakeRange(const OpContext& op) {
  return MakeKernel(Range, op.attrs().Types("output_types"));
}

absl::Status Single(KernelContext& context) {
  return SetNumbered(context, 1, 1,
                     [](const Element& inputs, int64_t, const KernelEnv&) { return inputs; });
}

absl::Status Slices(KernelContext& context) {
  const int64_t rows = context.input(0).dim(0);
  return SetNumbered(context, rows, rows, SliceElement);
}

// An empty pass ends the repetition, or an empty dataset would repeat for ever.
absl::Status Repeat(KernelContext& context) {
  ASSIGN_OR_RETURN(const DatasetRef source, AsDataset(context.input(0)));
  const int64_t times = context.input(1).scalar<int64_t>();
  int64_t count = source->cardinality;
  if (times == 0 || count == 0) {
    count = 0;
  } else if (times < 0) {
    count = Dataset::kInfinite;
  } else if (count > 0) {
    count = Clamped(absl::int128(count) * times);
  }
  auto step = [times, passes = int64_t{0}](DatasetCursor& cursor,
                                           const KernelEnv& env) mutable -> NextElement {
    ASSIGN_OR_RETURN(std::optional<Element> next, cursor.NextOf(0, env));
    if (next || passes++ == times) return next;
    RETURN_IF_ERROR(cursor.OpenInput(0, env));
    return cursor.NextOf(0, env);
  };
  return SetDataset(context, {.cardinality = count, .start = Stepping(step)});
}

absl::Status Take(KernelContext& context) {
  ASSIGN_OR_RETURN(const DatasetRef source, AsDataset(context.input(0)));
  const int64_t most = context.input(1).scalar<int64_t>();
  int64_t count = source->cardinality;
  if (most >= 0 && (count == Dataset::kInfinite || count > most)) count = most;
  auto step = [left = most](DatasetCursor& cursor, const KernelEnv& env) mutable -> NextElement {
    if (left == 0) return std::nullopt;
    ASSIGN_OR_RETURN(std::optional<Element> next, cursor.NextOf(0, env));
    if (left > 0) --left;
    return next;
  };
  return SetDataset(context, {.cardinality = count, .start = SteppingOverInput(step)});
}

// A negative count skips all the elements.
absl::Status Skip(KernelContext& context) {
  ASSIGN_OR_RETURN(const DatasetRef source, AsDataset(context.input(0)));
  const int64_t skipped = context.input(1).scalar<int64_t>();
  int64_t count = source->cardinality;
  if (count >= 0) count = skipped < 0 ? 0 : std::max<int64_t>(count - skipped, 0);
  auto step = [left = skipped](DatasetCursor& cursor, const KernelEnv& env) mutable -> NextElement {
    if (left < 0) return std::nullopt;
    for (; left > 0; --left) {
      ASSIGN_OR_RETURN(const std::optional<Element> passed, cursor.NextOf(0, env));
      if (!passed) return std::nullopt;
    }
    return cursor.NextOf(0, env);
  };
  return SetDataset(context, {.cardinality = count, .start = SteppingOverInput(step)});
}

absl::Status Concatenate(KernelContext& context) {
  ASSIGN_OR_RETURN(const DatasetRef head, AsDataset(context.input(0)));
  ASSIGN_OR_RETURN(const DatasetRef tail, AsDataset(context.input(1)));
  const auto [least, most] = std::minmax(head->cardinality, tail->cardinality);
  int64_t count = least >= 0 ? Clamped(absl::int128(least) + most) : least;
  if (most == Dataset::kInfinite) count = most;
  auto step = [input = size_t{0}](DatasetCursor& cursor,
                                  const KernelEnv& env) mutable -> NextElement {
    ASSIGN_OR_RETURN(std::optional<Element> next, cursor.NextOf(input, env));
    if (next || input == 1) return next;
    RETURN_IF_ERROR(cursor.OpenInput(++input, env));
    return cursor.NextOf(input, env);
  };
  return SetDataset(context, {.cardinality = count, .start = SteppingOverInput(step)});
}

NextElement NextOfAll(DatasetCursor& cursor, size_t inputs, const KernelEnv& env) {
  Element joined;
  // Every input advances even if one fails, so that they stay in step.
  absl::Status status;
  for (size_t input = 0; input < inputs; ++input) {
    const NextElement part = cursor.NextOf(input, env);
    status.Update(part.status());
    if (part.ok() && !*part) return std::nullopt;
    if (part.ok()) joined.insert(joined.end(), (*part)->begin(), (*part)->end());
  }
  RETURN_IF_ERROR(status);
  return joined;
}

// The inputs are opened at the first step rather than at the start. A dataset that is zipped with
// itself again and again has exponentially many, and only steps check for cancellation.
absl::Status Zip(KernelContext& context) {
  int64_t count = Dataset::kInfinite;
  for (const Tensor* input : context.inputs()) {
    ASSIGN_OR_RETURN(const DatasetRef source, AsDataset(*input));
    const int64_t own = source->cardinality;
    if (own != Dataset::kInfinite) count = count == Dataset::kInfinite ? own : std::min(count, own);
  }
  auto step = [opened = size_t{0}](DatasetCursor& cursor,
                                   const KernelEnv& env) mutable -> NextElement {
    for (; opened < cursor.dataset().inputs.size(); ++opened)
      RETURN_IF_ERROR(cursor.OpenInput(opened, env));
    return NextOfAll(cursor, opened, env);
  };
  return SetDataset(context, {.cardinality = count, .start = Stepping(step)});
}

// Forwards the input's elements. Prefetching, rewriting and options change none of them.
absl::Status PassOn(const std::string& options, KernelContext& context) {
  ASSIGN_OR_RETURN(const DatasetRef source, AsDataset(context.input(0)));
  const auto step = [](DatasetCursor& cursor, const KernelEnv& env) {
    return cursor.NextOf(0, env);
  };
  return SetDataset(
      context,
      {.cardinality = source->cardinality, .start = SteppingOverInput(step), .options = options});
}

absl::StatusOr<Kernel> MakePassOn(const OpContext& op) {
  constexpr std::string_view kOptions = "serialized_options";
  return MakeKernel(PassOn, op.attrs().Has(kOptions) ? op.attrs().String(kOptions) : "");
}

}  // namespace

Element InputsFrom(const KernelContext& context, int first, int skipped_at_end) {
  Element tensors;
  for (int i = first; i < context.num_inputs() - skipped_at_end; ++i)
    tensors.push_back(context.input(i));
  return tensors;
}

absl::StatusOr<Element> SliceElement(const Element& whole, int64_t row, const KernelEnv& env) {
  Element slices;
  for (const Tensor& tensor : whole) {
    ASSIGN_OR_RETURN(slices.emplace_back(), RowOf(tensor, row).Clone(*env.allocator));
  }
  return slices;
}

void AddDatasetKernels(KernelRegistry& kernels) {
  kernels.Add("RangeDataset", MakeRange);
  kernels.Add("TensorDataset", Single);
  kernels.Add("TensorSliceDataset", Slices);
  kernels.Add("RepeatDataset", Repeat);
  kernels.Add("TakeDataset", Take);
  kernels.Add("SkipDataset", Skip);
  kernels.Add("ConcatenateDataset", Concatenate);
  kernels.Add("ZipDataset", Zip);
  kernels.Add("PrefetchDataset", MakePassOn);
  kernels.Add("RewriteDataset", MakePassOn);
  kernels.Add("OptionsDataset", MakePassOn);
}

}  // namespace partita
