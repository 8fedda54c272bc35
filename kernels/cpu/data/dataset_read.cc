// Kernels for the iterator ops, ReduceDataset, DatasetToSingleElement, DatasetCardinality and
// GetOptions.

#include "absl/cleanup/cleanup.h"
#include "kernels/cpu/data/dataset.h"
#include "kernels/cpu/state/variable.h"
#include "kernels/framework/end_of_sequence.h"
#include "kernels/framework/kernel.h"
#include "kernels/framework/resource_access.h"

namespace partita {
namespace {

struct Iterator final : SimpleResource<Iterator> {
  static constexpr ResourceKind kKind = TransientKind("iterator");

  // Runs `use` on the iterator that is this input.
  static absl::Status With(const KernelContext& context, int input,
                           absl::FunctionRef<absl::Status(Iterator&)> use) {
    ASSIGN_OR_RETURN(const std::shared_ptr<Iterator> iterator,
                     context.resources().Change<Iterator>(HandleOf(context, input)));
    if (std::exchange(iterator->is_in_use, true))
      return InvalidArgument("a dataset cannot read its own iterator");
    const absl::Cleanup done = [&] { iterator->is_in_use = false; };
    return use(*iterator);
  }

  void Trace(ReferenceTracer& tracer) const override {
    if (cursor) cursor->Trace(tracer);
  }

  // Empty until it has a dataset.
  std::optional<DatasetCursor> cursor;
  PipelinePositions positions;
  bool is_in_use = false;
};

absl::Status NewIterator(KernelContext& context) {
  *context.output(0).mutable_data<ResourceHandle>() =
      context.resources().NewAnonymous("iterator", std::make_shared<Iterator>());
  return absl::OkStatus();
}

absl::Status Start(KernelContext& context) {
  ASSIGN_OR_RETURN(const DatasetRef dataset, AsDataset(context.input(0)));
  return Iterator::With(context, 1, [&](Iterator& iterator) -> absl::Status {
    ASSIGN_OR_RETURN(iterator.cursor, DatasetCursor::Open(dataset, context.env()));
    iterator.positions = {};
    return absl::OkStatus();
  });
}

NextElement Advance(const Attrs& node, const KernelContext& context) {
  std::optional<Element> next;
  RETURN_IF_ERROR(Iterator::With(context, 0, [&](Iterator& iterator) -> absl::Status {
    if (!iterator.cursor) return FailedPrecondition("the iterator has no dataset yet");
    ASSIGN_OR_RETURN(next, iterator.cursor->Next(iterator.positions.Within(context.env())));
    return next ? CheckElement(node, *next) : absl::OkStatus();
  }));
  return next;
}

// The element must have passed CheckElement.
void MoveToOutputs(Element element, KernelContext& context) {
  for (int i = 0; i < context.num_outputs(); ++i) context.output(i) = std::move(element[i]);
}

absl::Status SetOutputs(const Attrs& node, Element element, KernelContext& context) {
  RETURN_IF_ERROR(CheckElement(node, element));
  MoveToOutputs(std::move(element), context);
  return absl::OkStatus();
}

absl::Status GetNext(const Operation& operation, KernelContext& context) {
  ASSIGN_OR_RETURN(std::optional<Element> next, Advance(operation.attrs, context));
  if (!next) return EndOfSequence();
  MoveToOutputs(*std::move(next), context);
  return absl::OkStatus();
}

absl::Status GetNextAsOptional(const Operation& operation, KernelContext& context) {
  ASSIGN_OR_RETURN(std::optional<Element> next, Advance(operation.attrs, context));
  if (!next) return absl::OkStatus();
  auto optional = std::make_shared<Optional>();
  for (Tensor& component : *next) {
    RETURN_IF_ERROR(optional->AccountForNesting(component));
    optional->items.Append(std::move(component));
  }
  *context.output(0).mutable_data<Variant>() = std::move(optional);
  return absl::OkStatus();
}

absl::Status SingleElement(const Operation& operation, KernelContext& context) {
  ASSIGN_OR_RETURN(const DatasetRef dataset, AsDataset(context.input(0)));
  // Here seeded ops continue their streams from call to call, as they do in TensorFlow.
  ASSIGN_OR_RETURN(DatasetCursor cursor, DatasetCursor::Open(dataset, context.env()));
  ASSIGN_OR_RETURN(std::optional<Element> first, cursor.Next(context.env()));
  ASSIGN_OR_RETURN(const std::optional<Element> second, cursor.Next(context.env()));
  if (!first || second)
    return InvalidArgument("the dataset has ", first ? "more than one" : "no", " element");
  return SetOutputs(operation.attrs, *std::move(first), context);
}

absl::Status Reduce(const Operation& operation, KernelContext& context) {
  ASSIGN_OR_RETURN(const DatasetRef dataset, AsDataset(context.input(0)));
  const int num_captured = static_cast<int>(operation.attrs.Types("Targuments").size());
  const Element captured = InputsFrom(context, context.num_inputs() - num_captured);
  Element state = InputsFrom(context, 1, num_captured);
  PipelinePositions positions;
  const KernelEnv env = positions.Within(context.env());
  // Stage 0 is the reducing function's, so the dataset starts at stage 1.
  ASSIGN_OR_RETURN(DatasetCursor cursor, DatasetCursor::Open(dataset, env, /*stage=*/1));
  while (true) {
    ASSIGN_OR_RETURN(const std::optional<Element> next, cursor.Next(env));
    if (!next) return SetOutputs(operation.attrs, std::move(state), context);
    state.insert(state.end(), next->begin(), next->end());
    state.insert(state.end(), captured.begin(), captured.end());
    ASSIGN_OR_RETURN(state, operation.function->Call(state, env));
  }
}

absl::Status Cardinality(KernelContext& context) {
  ASSIGN_OR_RETURN(const DatasetRef dataset, AsDataset(context.input(0)));
  *context.output(0).mutable_data<int64_t>() = dataset->cardinality;
  return absl::OkStatus();
}

absl::Status GetOptions(KernelContext& context) {
  ASSIGN_OR_RETURN(const DatasetRef dataset, AsDataset(context.input(0)));
  *context.output(0).mutable_data<std::string>() = dataset->options;
  return absl::OkStatus();
}

}  // namespace

void AddDatasetReadKernels(KernelRegistry& kernels) {
  kernels.Add("AnonymousIteratorV3", NewIterator);
  kernels.Add("MakeIterator", Start);
  kernels.Add("IteratorGetNext", WithOperation<GetNext>);
  kernels.Add("IteratorGetNextAsOptional", WithOperation<GetNextAsOptional>);
  kernels.Add("DatasetToSingleElement", WithOperation<SingleElement>);
  kernels.Add("ReduceDataset", WithOperation<Reduce>);
  kernels.Add("DatasetCardinality", Cardinality);
  kernels.Add("GetOptions", GetOptions);
}

}  // namespace partita
