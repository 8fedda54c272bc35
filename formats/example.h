#ifndef PARTITA_FORMATS_EXAMPLE_H_
#define PARTITA_FORMATS_EXAMPLE_H_

#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "kernels/tensor/tensor.h"

namespace partita {

// Reads a serialised tf.Example. `place_for` gets each feature's name, and gives
// where its values go, as a vector, or null to pass over it. A feature that does
// not say its kind leaves no tensor there. Of two with one name, the later counts.
absl::Status ParseExample(std::string_view bytes, Allocator& allocator,
                          absl::FunctionRef<Tensor*(std::string_view)> place_for);

}  // namespace partita

#endif  // PARTITA_FORMATS_EXAMPLE_H_
