// Iterators, and the other ops that take something out of a dataset.

#include <atomic>
#include <mutex>
#include <thread>

#include "absl/cleanup/cleanup.h"
#include "kernels/cpu/dataset.h"
#include "kernels/cpu/families.h"
#include "kernels/ops/end_of_sequence.h"

namespace partita {
namespace {

class Iterator final : public Resource {
 public:
  // Runs `use` on the position of the iterator, which is empty until it has a dataset.
  static absl::Status With(const KernelContext& context, const Tensor& handle,
                           absl::FunctionRef<absl::Status(std::optional<Cursor>&)> use) {
    auto* iterator = dynamic_cast<Iterator*>(handle.scalar<ResourceHandle>().target.get());
    if (iterator == nullptr) return InvalidArgument("the handle is not an iterator's");
    // Within a list or a variable, it can get into its own dataset.
    if (iterator->user_ == std::this_thread::get_id())
      return InvalidArgument("a dataset cannot read its own iterator");
    std::unique_lock lock(iterator->mutex_, std::defer_lock);
    while (!lock.try_lock_for(std::chrono::milliseconds(10)))
      RETURN_IF_ERROR(context.CheckStillWanted());
    iterator->user_ = std::this_thread::get_id();
    const absl::Cleanup done = [iterator] { iterator->user_ = std::thread::id(); };
    return use(iterator->cursor_);
  }

 private:
  std::timed_mutex mutex_;
  std::atomic<std::thread::id> user_;
  std::optional<Cursor> cursor_;
};

absl::Status NewIterator(KernelContext& context) {
  *context.output(0).mutable_data<ResourceHandle>() = {.name = "iterator",
                                                       .target = std::make_shared<Iterator>()};
  return absl::OkStatus();
}

absl::Status Start(KernelContext& context) {
  ASSIGN_OR_RETURN(const DatasetRef dataset, AsDataset(context.input(0)));
  return Iterator::With(context, context.input(1), [&](std::optional<Cursor>& cursor) {
    cursor = dataset->Open();
    return absl::OkStatus();
  });
}

NextElement Advance(const Attrs& node, const KernelContext& context) {
  std::optional<Element> next;
  RETURN_IF_ERROR(
      Iterator::With(context, context.input(0), [&](std::optional<Cursor>& cursor) -> absl::Status {
        if (!cursor) return FailedPrecondition("the iterator has no dataset yet");
        ASSIGN_OR_RETURN(next, cursor->Next(context.env()));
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
  Cursor cursor = dataset->Open();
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
  Cursor cursor = dataset->Open();
  while (true) {
    ASSIGN_OR_RETURN(const std::optional<Element> next, cursor.Next(context.env()));
    if (!next) return SetOutputs(operation.attrs, std::move(state), context);
    state.insert(state.end(), next->begin(), next->end());
    state.insert(state.end(), captured.begin(), captured.end());
    ASSIGN_OR_RETURN(state, operation.function->Call(state, context.env()));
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

bool HoldsIterator(const Tensor& handles) {
  return std::ranges::any_of(handles.values<ResourceHandle>(), [](const ResourceHandle& handle) {
    return dynamic_cast<const Iterator*>(handle.target.get()) != nullptr;
  });
}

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
