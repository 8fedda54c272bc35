#ifndef PARTITA_FORMATS_RECORDS_EXAMPLE_H_
#define PARTITA_FORMATS_RECORDS_EXAMPLE_H_

#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "tensor/tensor.h"

namespace partita {

// Parses a serialised tf.Example. `destination_for` is called with each feature's name, and returns
// the tensor to set to its values, as a vector, or null to skip the feature. A feature with no kind
// sets an invalid tensor. If two features have the same name, the later one counts.
absl::Status ParseExample(std::string_view bytes, Allocator& allocator,
                          absl::FunctionRef<Tensor*(std::string_view)> destination_for);

// The same for the context of a tf.SequenceExample. `steps_for` is called with each feature list's
// name, and returns the vector to append its steps to, or null to skip the list.
absl::Status ParseSequenceExample(
    std::string_view bytes, Allocator& allocator,
    absl::FunctionRef<Tensor*(std::string_view)> destination_for,
    absl::FunctionRef<std::vector<Tensor>*(std::string_view)> steps_for);

// Serialises a tf.Example that is given in protobuf's JSON form.
absl::StatusOr<std::string> ExampleFromJson(std::string_view json);

}  // namespace partita

#endif  // PARTITA_FORMATS_RECORDS_EXAMPLE_H_
