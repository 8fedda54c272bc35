#ifndef PARTITA_KERNELS_CPU_TEXT_TEXT_PARSING_H_
#define PARTITA_KERNELS_CPU_TEXT_TEXT_PARSING_H_

#include <cstdint>
#include <string_view>

#include "tensor/tensor.h"

namespace partita {

// Sets an element of a tensor of strings, or of numbers of 32 or 64 bits, to what
// the text says. White space may surround a number.
absl::Status ParseElement(std::string_view text, Tensor& tensor, int64_t index);

}  // namespace partita

#endif  // PARTITA_KERNELS_CPU_TEXT_TEXT_PARSING_H_
