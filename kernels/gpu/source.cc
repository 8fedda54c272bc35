#include "kernels/gpu/source.h"

#include <bit>

#include "absl/strings/str_format.h"

namespace partita::gpu {

std::string_view DeviceLibrary() {
  return
#include "device_library.inc"
      ;
}

std::string_view TypeName(DType dtype) {
  if (dtype == DType::kFloat32) return "float";
  if (dtype == DType::kFloat64) return "double";
  if (dtype == DType::kBool) return "bool";
  switch (DTypeSize(dtype)) {
    case 1:
      return "unsigned char";
    case 2:
      return "short";
    case 4:
      return "int";
    case 8:
      return "Index";
    default:
      return "Wide";
  }
}

std::string Literal(float value) {
  return absl::StrFormat("__uint_as_float(%uU)", std::bit_cast<uint32_t>(value));
}

Thunk KernelThunk(int words, std::string_view statements, int threads) {
  constexpr char kForm[] = R"(
struct Argument { long long words[%d]; };
extern "C" __global__ void __launch_bounds__(kMaxThreads) run(const __grid_constant__ Argument argument) {
const Words words = argument.words;
%s
}
)";
  return Thunk(KernelCall{.source = absl::StrFormat(kForm, words, statements), .threads = threads});
}

}  // namespace partita::gpu
