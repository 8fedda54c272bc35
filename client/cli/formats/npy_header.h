// The header of a .npy file, which gives the dtype, order and shape of its array.

#ifndef PARTITA_CLIENT_CLI_FORMATS_NPY_HEADER_H_
#define PARTITA_CLIENT_CLI_FORMATS_NPY_HEADER_H_

#include <string>

#include "formats/io/bytes.h"
#include "tensor/shape.h"

namespace partita {

struct NpyHeader {
  // Byte order, kind and width, such as "<f4".
  std::string descr;
  bool is_fortran_order = false;
  Shape shape;
};

// Leaves the reader at the first element.
absl::StatusOr<NpyHeader> ReadNpyHeader(ByteReader& reader);
std::string EncodeNpyHeader(const NpyHeader& header);

}  // namespace partita

#endif  // PARTITA_CLIENT_CLI_FORMATS_NPY_HEADER_H_
