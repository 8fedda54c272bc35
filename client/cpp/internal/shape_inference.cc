// Shape rules need fully known shapes. So where sizes are unknown, the rule runs with several
// example sizes in their place, and an output size is known if it is the same for all of them.

#include "client/cpp/internal/shape_inference.h"

#include <algorithm>
#include <array>

#include "client/cpp/internal/array_state.h"

namespace partita::client::internal {
namespace {

// The smallest size, and two that most sizes divide.
constexpr std::array<int64_t, 3> kExampleSizes = {1, 720, 10080};

absl::StatusOr<OpContext::OutputShapes> RunRule(const Operation& operation,
                                                std::span<const Array> inputs, int64_t example) {
  std::vector<Tensor> tensors;
  for (const Array& input : inputs) {
    Dims dims(input.shape().dims().begin(), input.shape().dims().end());
    std::ranges::replace(dims, -1, example);
    ASSIGN_OR_RETURN(const Shape shape, Shape::Create(dims));
    tensors.push_back(input.is_symbolic() ? Tensor::MetadataOnly(input.dtype(), shape)
                                          : input.state().value);
  }
  std::vector<const Tensor*> addresses;
  addresses.reserve(tensors.size());
  for (const Tensor& tensor : tensors) addresses.push_back(&tensor);
  OpContext context(operation, addresses);
  RETURN_IF_ERROR(operation.def->shape_rule(context));
  return context.output_shapes();
}

PartialShape WhatAgrees(const std::vector<OpContext::OutputShapes>& examples, size_t output) {
  std::optional<TensorSpec> common;
  for (const OpContext::OutputShapes& example : examples) {
    const std::optional<Shape>& shape = example[output];
    if (!shape) return {};
    common = common ? common->Relaxed(PartialShape(*shape)) : TensorSpec({}, PartialShape(*shape));
  }
  if (!common) return {};
  // One example shows only the rank.
  if (examples.size() > 1) return common->shape;
  return PartialShape::Create(Dims(common->shape.dims().size(), -1)).value();
}

}  // namespace

absl::StatusOr<std::vector<PartialShape>> InferShapes(const Operation& operation,
                                                      std::span<const Array> inputs) {
  std::vector<PartialShape> shapes(operation.outputs.size());
  if (operation.def->Is(kIdentity)) {
    std::ranges::transform(inputs, shapes.begin(), &Array::shape);
    return shapes;
  }
  bool is_all_known = true;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!inputs[i].shape().has_rank() ||
        (operation.inputs[i].arg->is_host && inputs[i].is_symbolic()))
      return shapes;
    is_all_known &= inputs[i].shape().AsShape().has_value();
  }
  std::vector<OpContext::OutputShapes> examples;
  for (const int64_t size : kExampleSizes) {
    absl::StatusOr<OpContext::OutputShapes> example = RunRule(operation, inputs, size);
    if (is_all_known) RETURN_IF_ERROR(example.status());
    if (example.ok()) examples.push_back(*std::move(example));
  }
  for (size_t i = 0; i < shapes.size(); ++i) shapes[i] = WhatAgrees(examples, i);
  return shapes;
}

}  // namespace partita::client::internal
