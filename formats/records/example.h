#ifndef PARTITA_FORMATS_RECORDS_EXAMPLE_H_
#define PARTITA_FORMATS_RECORDS_EXAMPLE_H_

#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "tensor/tensor.h"

namespace partita {

// Reads a serialised tf.Example. `destination_for` gets each feature's name, and gives
// where its values go, as a vector, or null to pass over it. A feature that does
// not say its kind leaves no tensor there. Of two with one name, the later counts.
absl::Status ParseExample(std::string_view bytes, Allocator& allocator,
                          absl::FunctionRef<Tensor*(std::string_view)> destination_for);

// The same for the context of a tf.SequenceExample. `steps_for` gets each feature
// list's name, and gives what the values of its steps are appended to, or null.
absl::Status ParseSequenceExample(
    std::string_view bytes, Allocator& allocator,
    absl::FunctionRef<Tensor*(std::string_view)> destination_for,
    absl::FunctionRef<std::vector<Tensor>*(std::string_view)> steps_for);

// Serialises a tf.Example that is given in protobuf's JSON form.
absl::StatusOr<std::string> ExampleFromJson(std::string_view json);

}  // namespace partita

#endif  // PARTITA_FORMATS_RECORDS_EXAMPLE_H_
