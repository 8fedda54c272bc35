#ifndef PARTITA_KERNELS_CPU_TEXT_TEXT_PARSING_H_
#define PARTITA_KERNELS_CPU_TEXT_TEXT_PARSING_H_

#include <cstdint>
#include <string_view>

#include "tensor/tensor.h"

namespace partita {

// Parses the text into one element of a tensor of strings or of 32-bit or 64-bit numbers. White
// space may surround a number.
absl::Status ParseElement(std::string_view text, Tensor& tensor, int64_t index);

}  // namespace partita

#endif  // PARTITA_KERNELS_CPU_TEXT_TEXT_PARSING_H_
