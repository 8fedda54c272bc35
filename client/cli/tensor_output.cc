#include "client/cli/tensor_output.h"

#include "client/cli/files.h"
#include "client/cli/formats/npy.h"
#include "formats/tensor/native_tensor.h"
#include "formats/tensor/number.h"
#include "tensor/errors.h"
#include "tensor/summary.h"

namespace partita::cli {

absl::StatusOr<std::string> FormatTensor(const v1::Tensor& message) {
  ASSIGN_OR_RETURN(const Tensor tensor, DecodeNativeTensor(message, HostAllocator::Default()));
  ASSIGN_OR_RETURN(const Tensor ordinary, ConvertChecked(tensor, WidenedDType(tensor.dtype())));
  return Summarize(ordinary, ordinary.size());
}

absl::Status MakeReadable(v1::Tensor& message) {
  ASSIGN_OR_RETURN(const Tensor tensor, DecodeNativeTensor(message, HostAllocator::Default()));
  message.Clear();
  return EncodeNativeTensor(tensor, /*raw=*/false, message);
}

absl::Status CheckNpyPath(const std::string& path) {
  if (ExtensionOf(path) == ".npy") return CheckWritable(path);
  return WithExitCode(
      InvalidArgument("tensors are written as .npy, so '", path, "' must end in that"), kBadUsage);
}

absl::Status SaveTensor(const std::string& name, const std::string& path, v1::Tensor& message,
                        const Output& output) {
  ASSIGN_OR_RETURN(const Tensor tensor, DecodeNativeTensor(message, HostAllocator::Default()));
  const absl::StatusOr<std::string> bytes = EncodeNpy(tensor);
  RETURN_IF_ERROR(WithExitCode(WithContext(bytes.status(), path), kNotWritten));
  RETURN_IF_ERROR(WriteOutput(path, *bytes));
  if (path != "-")
    output.Line(absl::StrCat("wrote ", name, " to ", path, ": ", tensor.dtype(), tensor.shape()));
  message.clear_raw();
  message.clear_string_values();
  message.clear_bytes_values();
  return absl::OkStatus();
}

}  // namespace partita::cli
