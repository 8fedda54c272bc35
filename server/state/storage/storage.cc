#include "server/state/storage/storage.h"

#include "tensor/errors.h"

namespace partita {

absl::Status CheckFormat(int64_t format) {
  if (format >= kFirstFormat && format <= kFormatWithModels) return absl::OkStatus();
  return FailedPrecondition("it has format ", format, ", and this daemon reads formats up to ",
                            kFormatWithModels, "; use a newer Partita");
}

}  // namespace partita
