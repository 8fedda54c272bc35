// Kernels for the Map, ParallelMap, Filter, TakeWhile, Scan and FlatMap datasets, which call a
// function on each element.

#include "absl/cleanup/cleanup.h"
#include "kernels/cpu/data/dataset.h"
#include "kernels/framework/kernel.h"

namespace partita {
namespace {

// A node's function, together with the dataset's inputs that it captures as extra arguments.
class Closure {
 public:
  explicit Closure(const Operation& operation) : function_(operation.function) {
    const auto is_captured = [](const Port& port) { return port.arg->name == "other_arguments"; };
    first_captured_ =
        std::ranges::find_if(operation.inputs, is_captured) - operation.inputs.begin();
    num_captured_ = std::ranges::count_if(operation.inputs, is_captured);
  }

  absl::StatusOr<Element> Call(const DatasetCursor& cursor, Element args,
                               const KernelEnv& env) const {
    const auto captured = cursor.dataset().inputs.begin() + first_captured_;
    args.insert(args.end(), captured, captured + num_captured_);
    auto* positions = dynamic_cast<PipelinePositions*>(env.positions);
    if (positions == nullptr) return function_->Call(args, env);
    const absl::Cleanup back = [positions, outer = positions->SetStage(cursor.stage())] {
      positions->SetStage(outer);
    };
    return function_->Call(args, env);
  }

  absl::StatusOr<Tensor> CallForOne(const DatasetCursor& cursor, Element args,
                                    const KernelEnv& env) const {
    ASSIGN_OR_RETURN(Element results, Call(cursor, std::move(args), env));
    if (results.size() == 1) return std::move(results[0]);
    return InvalidArgument("the function must give one tensor, not ", results.size());
  }

 private:
  std::shared_ptr<const KernelFunction> function_;
  int64_t first_captured_;
  int64_t num_captured_;
};

absl::Status Map(const Operation& operation, KernelContext& context) {
  ASSIGN_OR_RETURN(const DatasetRef source, AsDataset(context.input(0)));
  const bool keeps_count = operation.attrs.Bool("preserve_cardinality");
  const auto step = [keeps_count, function = Closure(operation)](
                        DatasetCursor& cursor, const KernelEnv& env) -> NextElement {
    ASSIGN_OR_RETURN(std::optional<Element> next, cursor.NextOf(0, env));
    if (!next) return next;
    absl::StatusOr<Element> mapped = function.Call(cursor, *std::move(next), env);
    if (!absl::IsOutOfRange(mapped.status())) return mapped;
    // A client would mistake OUT_OF_RANGE for the end of the dataset.
    if (keeps_count) return InvalidArgument(mapped.status().message());
    return std::nullopt;
  };
  return SetDataset(context, {.cardinality = keeps_count ? source->cardinality : Dataset::kUnknown,
                              .start = SteppingOverInput(step)});
}

absl::Status Filter(const Operation& operation, KernelContext& context) {
  const bool ends_at_first_refusal = operation.def->name == "TakeWhileDataset";
  RETURN_IF_ERROR(AsDataset(context.input(0)).status());
  const auto step = [ends_at_first_refusal, predicate = Closure(operation)](
                        DatasetCursor& cursor, const KernelEnv& env) -> NextElement {
    while (true) {
      ASSIGN_OR_RETURN(std::optional<Element> next, cursor.NextOf(0, env));
      if (!next) return next;
      ASSIGN_OR_RETURN(const Tensor verdict, predicate.CallForOne(cursor, *next, env));
      if (verdict.dtype() != DType::kBool || verdict.size() != 1)
        return InvalidArgument("the predicate must give one bool");
      if (verdict.scalar<bool>()) return next;
      if (ends_at_first_refusal) return std::nullopt;
    }
  };
  return SetDataset(context, {.start = SteppingOverInput(step)});
}

// The function takes the state and an element, and gives the next state and the result.
absl::Status Scan(const Operation& operation, KernelContext& context) {
  ASSIGN_OR_RETURN(const DatasetRef source, AsDataset(context.input(0)));
  const bool keeps_count = operation.attrs.Bool("preserve_cardinality");
  const int64_t state_size = std::ssize(operation.attrs.Types("Tstate"));
  const auto step = [state_size, function = Closure(operation)](
                        DatasetCursor& cursor, const KernelEnv& env) -> NextElement {
    ASSIGN_OR_RETURN(std::optional<Element> next, cursor.NextOf(0, env));
    if (!next) return next;
    Element& state = cursor.held;
    const auto start = cursor.dataset().inputs.begin() + 1;
    if (state.empty()) state.assign(start, start + state_size);
    next->insert(next->begin(), state.begin(), state.end());
    ASSIGN_OR_RETURN(const Element results, function.Call(cursor, *std::move(next), env));
    if (std::ssize(results) < state_size)
      return InvalidArgument("the function gives too few tensors");
    state.assign(results.begin(), results.begin() + state_size);
    return Element(results.begin() + state_size, results.end());
  };
  return SetDataset(context, {.cardinality = keeps_count ? source->cardinality : Dataset::kUnknown,
                              .start = SteppingOverInput(step)});
}

// Nested pass 0 is over the input, and pass 1 over the dataset that the function returned last.
absl::Status FlatMap(const Operation& operation, KernelContext& context) {
  RETURN_IF_ERROR(AsDataset(context.input(0)).status());
  const auto step = [function = Closure(operation)](DatasetCursor& cursor,
                                                    const KernelEnv& env) -> NextElement {
    while (true) {
      ASSIGN_OR_RETURN(std::optional<Element> next, cursor.NextOf(1, env));
      if (next) return next;
      ASSIGN_OR_RETURN(next, cursor.NextOf(0, env));
      if (!next) return next;
      ASSIGN_OR_RETURN(const Tensor part, function.CallForOne(cursor, *std::move(next), env));
      RETURN_IF_ERROR(cursor.OpenInput(1, part, env));
    }
  };
  return SetDataset(context, {.start = SteppingOverInput(step)});
}

}  // namespace

void AddDatasetMapKernels(KernelRegistry& kernels) {
  for (const char* name : {"MapDataset", "ParallelMapDataset", "ParallelMapDatasetV2"})
    kernels.Add(name, WithOperation<Map>);
  kernels.Add("FilterDataset", WithOperation<Filter>);
  kernels.Add("TakeWhileDataset", WithOperation<Filter>);
  kernels.Add("ScanDataset", WithOperation<Scan>);
  kernels.Add("FlatMapDataset", WithOperation<FlatMap>);
}

}  // namespace partita
