// Functions' parameters, as the command uses and shows them.

#ifndef PARTITA_CLIENT_CLI_SIGNATURE_H_
#define PARTITA_CLIENT_CLI_SIGNATURE_H_

#include <string>

#include "partita/v1/partita.pb.h"
#include "tensor/dtype.h"
#include "tensor/shape.h"

namespace partita::cli {

// Returns kInvalid if the message names no dtype.
DType DTypeOf(v1::DataType dtype);
PartialShape ShapeOf(const v1::Parameter& parameter);

// Returns text such as "float32[?,3]" or "variable int64[]".
std::string FormatType(const v1::Parameter& parameter);
std::string FormatSignature(const v1::Function& function);

}  // namespace partita::cli

#endif  // PARTITA_CLIENT_CLI_SIGNATURE_H_
