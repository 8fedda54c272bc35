#include "kernels/cpu/data/dataset_cursor.h"

#include "absl/hash/hash.h"
#include "kernels/cpu/data/dataset.h"
#include "tensor/heap_guard.h"
#include "tensor/recursion_guard.h"
#include "tensor/reference_tracer.h"

namespace partita {

Element ElementList::operator[](int64_t index) const {
  Element element;
  element.reserve(width_);
  for (int64_t i = 0; i < width_; ++i) element.push_back(components_[index * width_ + i]);
  return element;
}

absl::Status ElementList::Set(int64_t index, Element element) {
  if (size_ == 0) width_ = std::ssize(element);
  if (std::ssize(element) != width_)
    return InvalidArgument("elements have ", width_, " and ", element.size(), " components");
  if (index == size_) components_.Resize(++size_ * width_);
  for (int64_t i = 0; i < width_; ++i) {
    can_hold_handles_ |= CanHoldHandles(element[i].dtype());
    components_.Set(index * width_ + i, std::move(element[i]));
  }
  return absl::OkStatus();
}

Element ElementList::Take(int64_t index) {
  Element element = (*this)[index];
  for (int64_t i = 0; i < width_; ++i) components_.Set(index * width_ + i, Tensor());
  return element;
}

void ElementList::Trace(ReferenceTracer& tracer) const {
  if (can_hold_handles_) components_.Trace(tracer);
}

absl::StatusOr<DatasetCursor> DatasetCursor::Open(DatasetRef dataset, const KernelEnv& env,
                                                  uint64_t stage) {
  DatasetCursor cursor;
  cursor.dataset_ = std::move(dataset);
  cursor.stage_ = stage;
  ASSIGN_OR_RETURN(cursor.step_, cursor.dataset_->start(cursor, env));
  return cursor;
}

NextElement DatasetCursor::Next(const KernelEnv& env) {
  if (dataset_ == nullptr) return std::nullopt;
  // Every loop over elements passes through here, and some never end, so this is where they stop.
  RETURN_IF_ERROR(env.cancellation->Check());
  RETURN_IF_ERROR(HeapGuard::Check());
  // Through a variable, a dataset can come to read itself.
  constexpr int kMaxDepth = 400;
  const RecursionGuard<DatasetCursor> guard;
  RETURN_IF_ERROR(guard.Check(kMaxDepth, "datasets read each other"));
  NextElement next = step_(*this, env);
  if (next.ok() && !next->has_value()) *this = DatasetCursor();
  return next;
}

void DatasetCursor::Trace(ReferenceTracer& tracer) const {
  tracer.AddShared(dataset_);
  for (const Tensor& tensor : held) tensor.Trace(tracer);
  buffer.Trace(tracer);
  for (const DatasetCursor& input : inputs_) input.Trace(tracer);
}

absl::Status DatasetCursor::OpenInput(size_t number, const Tensor& dataset, const KernelEnv& env) {
  ASSIGN_OR_RETURN(DatasetRef source, AsDataset(dataset));
  if (number >= inputs_.size()) inputs_.resize(number + 1);
  ASSIGN_OR_RETURN(inputs_[number], Open(std::move(source), env, absl::HashOf(stage_, number)));
  return absl::OkStatus();
}

absl::Status DatasetCursor::OpenInput(size_t number, const KernelEnv& env) {
  return OpenInput(number, dataset_->inputs[number], env);
}

NextElement DatasetCursor::NextOf(size_t number, const KernelEnv& env) {
  return number < inputs_.size() ? inputs_[number].Next(env) : std::nullopt;
}

}  // namespace partita
