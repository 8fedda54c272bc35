#include "tensor/dispatch.h"

namespace partita {

absl::Status UnsupportedDType(DType dtype) {
  return InvalidArgument("dtype ", dtype, " is not supported here");
}

}  // namespace partita
