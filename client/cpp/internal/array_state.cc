#include "client/cpp/internal/array_state.h"

#include <cmath>

#include "client/cpp/internal/remote.h"
#include "tensor/dispatch.h"

namespace partita::client::internal {

RemoteResource::RemoteResource(const std::shared_ptr<Remote>& remote, const std::string& name,
                               TensorSpec value)
    : remote_(remote),
      is_named_(!name.empty()),
      name_(is_named_ ? name : remote->unnamed().NewName()),
      value_(std::move(value)) {}

RemoteResource::~RemoteResource() {
  if (const std::shared_ptr<Remote> owner = remote(); owner && !is_named_)
    owner->unnamed().Release(name_);
}

Array HandleTo(std::shared_ptr<const RemoteResource> resource) {
  const Tensor handle = Tensor::Scalar(ResourceHandle{.name = resource->name()});
  return Array(std::make_shared<const ArrayState>(
      ArrayState{.spec = {handle.dtype(), PartialShape(handle.shape())},
                 .value = handle,
                 .resource = std::move(resource)}));
}

Array WithDType(const Array& array, DType dtype) {
  const std::optional<double> number = array.state().number;
  if (!number || !kNumberTypes.contains(dtype)) return array;
  Tensor value;
  bool is_exact = true;
  Visit<PlainTypes>(dtype, [&]<typename T>() {
    value = Tensor::Scalar(ConvertElement<T>(*number));
    is_exact = ConvertElement<double>(value.scalar<T>()) == *number;
  });
  if (kIntegerTypes.contains(dtype) && !is_exact)
    return Array::Error(InvalidArgument(*number, " is not a value of ", dtype));
  return Array(std::make_shared<const ArrayState>(
      ArrayState{.spec = {dtype, array.shape()}, .value = std::move(value), .is_literal = true}));
}

std::vector<TensorSpec> SpecsOf(std::span<const Array> arrays) {
  std::vector<TensorSpec> specs;
  for (const Array& array : arrays) specs.push_back(array.spec());
  return specs;
}

absl::Status FirstError(std::span<const Array> arrays) {
  for (const Array& array : arrays) RETURN_IF_ERROR(array.status());
  return absl::OkStatus();
}

}  // namespace partita::client::internal
