// Reads and writes NumPy's .npy format, which holds one array.

#ifndef PARTITA_CLIENT_CLI_FORMATS_NPY_H_
#define PARTITA_CLIENT_CLI_FORMATS_NPY_H_

#include <string>
#include <string_view>

#include "tensor/tensor.h"

namespace partita {

inline constexpr std::string_view kNpyMagic = "\x93NUMPY";

// Reads versions 1 to 3, in either byte order and in C or Fortran order. Unicode strings become
// UTF-8.
absl::StatusOr<Tensor> DecodeNpy(std::string_view bytes);

// A dtype that NumPy lacks is widened to one that holds its values. Strings are written as
// Unicode if all are UTF-8, and else as bytes.
absl::StatusOr<std::string> EncodeNpy(const Tensor& tensor);

}  // namespace partita

#endif  // PARTITA_CLIENT_CLI_FORMATS_NPY_H_
