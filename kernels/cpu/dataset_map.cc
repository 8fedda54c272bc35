// Datasets that call a function on each element.

#include "kernels/cpu/dataset.h"
#include "kernels/cpu/families.h"

namespace partita {
namespace {

// A node's function with what it has captured.
class Closure {
 public:
  Closure(const Operation& operation, const KernelContext& context)
      : function_(operation.function) {
    for (int i = 0; i < context.num_inputs(); ++i) {
      if (operation.inputs[i].arg->name == "other_arguments") captured_.push_back(context.input(i));
    }
  }

  absl::StatusOr<Element> Call(Element args, const KernelEnv& env) const {
    args.insert(args.end(), captured_.begin(), captured_.end());
    return function_->Call(args, env);
  }

  absl::StatusOr<Tensor> CallForOne(Element args, const KernelEnv& env) const {
    ASSIGN_OR_RETURN(Element results, Call(std::move(args), env));
    if (results.size() == 1) return std::move(results[0]);
    return InvalidArgument("the function must give one tensor, not ", results.size());
  }

 private:
  std::shared_ptr<const KernelFunction> function_;
  Element captured_;
};

absl::Status Map(const Operation& operation, KernelContext& context) {
  ASSIGN_OR_RETURN(const DatasetRef source, AsDataset(context.input(0)));
  const Closure function(operation, context);
  const bool keeps_count = operation.attrs.Bool("preserve_cardinality");
  return SetDataset(context, keeps_count ? source->cardinality : Dataset::kUnknown, [=] {
    return [=, input = source->Open()](const KernelEnv& env) mutable -> NextElement {
      ASSIGN_OR_RETURN(std::optional<Element> next, input.Next(env));
      if (!next) return next;
      absl::StatusOr<Element> mapped = function.Call(*std::move(next), env);
      if (!absl::IsOutOfRange(mapped.status())) return mapped;
      // A client would take that code for the end.
      if (keeps_count) return InvalidArgument(mapped.status().message());
      return std::nullopt;
    };
  });
}

absl::Status Filter(const Operation& operation, KernelContext& context) {
  const bool ends_at_first_refusal = operation.def->name == "TakeWhileDataset";
  ASSIGN_OR_RETURN(const DatasetRef source, AsDataset(context.input(0)));
  const Closure predicate(operation, context);
  return SetDataset(context, Dataset::kUnknown, [=] {
    return [=, input = source->Open()](const KernelEnv& env) mutable -> NextElement {
      while (true) {
        ASSIGN_OR_RETURN(std::optional<Element> next, input.Next(env));
        if (!next) return next;
        ASSIGN_OR_RETURN(const Tensor verdict, predicate.CallForOne(*next, env));
        if (verdict.dtype() != DType::kBool || verdict.size() != 1)
          return InvalidArgument("the predicate must give one bool");
        if (verdict.scalar<bool>()) return next;
        if (ends_at_first_refusal) return std::nullopt;
      }
    };
  });
}

// The function takes the state and an element, and gives the next state and the result.
absl::Status Scan(const Operation& operation, KernelContext& context) {
  ASSIGN_OR_RETURN(const DatasetRef source, AsDataset(context.input(0)));
  const Closure function(operation, context);
  const Element start =
      InputsFrom(context, 1, static_cast<int>(operation.attrs.Types("Targuments").size()));
  const bool keeps_count = operation.attrs.Bool("preserve_cardinality");
  return SetDataset(context, keeps_count ? source->cardinality : Dataset::kUnknown, [=] {
    return [=, state = start, input = source->Open()](const KernelEnv& env) mutable -> NextElement {
      ASSIGN_OR_RETURN(std::optional<Element> next, input.Next(env));
      if (!next) return next;
      next->insert(next->begin(), state.begin(), state.end());
      ASSIGN_OR_RETURN(const Element results, function.Call(*std::move(next), env));
      if (results.size() < state.size())
        return InvalidArgument("the function gives too few tensors");
      const auto end_of_state = results.begin() + std::ssize(state);
      state.assign(results.begin(), end_of_state);
      return Element(end_of_state, results.end());
    };
  });
}

absl::Status FlatMap(const Operation& operation, KernelContext& context) {
  ASSIGN_OR_RETURN(const DatasetRef source, AsDataset(context.input(0)));
  const Closure function(operation, context);
  return SetDataset(context, Dataset::kUnknown, [=] {
    return [=, outer = source->Open(),
            inner = std::optional<Cursor>()](const KernelEnv& env) mutable -> NextElement {
      while (true) {
        ASSIGN_OR_RETURN(std::optional<Element> next, inner ? inner->Next(env) : std::nullopt);
        if (next) return next;
        ASSIGN_OR_RETURN(next, outer.Next(env));
        if (!next) return next;
        ASSIGN_OR_RETURN(const Tensor made, function.CallForOne(*std::move(next), env));
        ASSIGN_OR_RETURN(const DatasetRef part, AsDataset(made));
        inner = part->Open();
      }
    };
  });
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
