#include "formats/example.h"

#include "compat/example.pb.h"
#include "kernels/tensor/errors.h"

namespace partita {
namespace {

template <typename Field>
absl::StatusOr<Tensor> ToVector(const Field& values, Allocator& allocator) {
  using T = typename Field::value_type;
  ASSIGN_OR_RETURN(Tensor tensor, Tensor::Allocate(allocator, kDTypeOf<T>, {values.size()}));
  std::copy(values.begin(), values.end(), tensor.mutable_data<T>());
  return tensor;
}

absl::StatusOr<Tensor> ValuesOf(const tensorflow::Feature& feature, Allocator& allocator) {
  if (feature.has_bytes_list()) return ToVector(feature.bytes_list().value(), allocator);
  if (feature.has_float_list()) return ToVector(feature.float_list().value(), allocator);
  if (feature.has_int64_list()) return ToVector(feature.int64_list().value(), allocator);
  return Tensor();
}

}  // namespace

absl::Status ParseExample(std::string_view bytes, Allocator& allocator,
                          absl::FunctionRef<Tensor*(std::string_view)> place_for) {
  tensorflow::Example example;
  if (!example.ParseFromString(bytes)) return InvalidArgument("it is not a serialised Example");
  for (const tensorflow::Features::Entry& entry : example.features().feature()) {
    Tensor* place = place_for(entry.key());
    if (place == nullptr) continue;
    ASSIGN_OR_RETURN(*place, ValuesOf(entry.value(), allocator));
  }
  return absl::OkStatus();
}

}  // namespace partita
