// Parses the elements of a tensor from text, for the readers of literals and CSV.

#ifndef PARTITA_CLIENT_CLI_FORMATS_TEXT_ELEMENTS_H_
#define PARTITA_CLIENT_CLI_FORMATS_TEXT_ELEMENTS_H_

#include <span>
#include <string>
#include <string_view>

#include "tensor/tensor.h"

namespace partita {

struct TextElement {
  // The content, with quotes removed and escapes decoded.
  std::string text;
  // Where it starts in the source.
  size_t offset = 0;
  bool is_quoted = false;
};

// Whether it is a number, true or false.
bool IsValue(std::string_view text);

// Infers the dtype as TensorFlow would: bool, int32, a wider integer if one is needed, float32 or
// complex64.
DType GuessPlainDType(std::span<const TextElement> elements);

// Returns an error that gives the line and column of an element in `source`, its text, and the
// cause.
absl::Status RefuseElement(std::string_view source, const TextElement& element,
                           std::string_view cause);

// There must be as many elements as the shape has.
absl::StatusOr<Tensor> ParseElements(std::string_view source, std::span<const TextElement> elements,
                                     DType dtype, const Shape& shape);

}  // namespace partita

#endif  // PARTITA_CLIENT_CLI_FORMATS_TEXT_ELEMENTS_H_
