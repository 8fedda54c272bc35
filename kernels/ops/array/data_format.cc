// DataFormatDimMap and DataFormatVecPermute, which translate axes, or lists with an entry for each
// axis, between two layouts such as NHWC and NCHW.

#include "kernels/ops/array/data_format.h"

#include <algorithm>
#include <set>
#include <string>

#include "absl/strings/escaping.h"
#include "kernels/framework/op_registry.h"

namespace partita {
namespace {

absl::Status CheckFormats(const std::string& from, const std::string& to) {
  const bool has_repeats = std::set(from.begin(), from.end()).size() != from.size();
  if ((from.size() == 4 || from.size() == 5) && !has_repeats &&
      std::ranges::is_permutation(from, to)) {
    return absl::OkStatus();
  }
  return InvalidArgument("the formats must be two orders of the same 4 or 5 letters, but are '",
                         absl::CEscape(from), "' and '", absl::CEscape(to), "'");
}

absl::Status FitFormatsToList(const Shape& list, std::string& from, std::string& to) {
  if (list.rank() != 1 && (list.rank() != 2 || list[1] != 2)) {
    return InvalidArgument("'x' must be a vector or a list of pairs, but has shape ", list);
  }
  if (list[0] == std::ssize(from) - 2) {
    const std::string_view spatial = list[0] == 3 ? "DHW" : "HW";
    const auto is_other = [&](char axis) { return spatial.find(axis) == std::string_view::npos; };
    std::erase_if(from, is_other);
    std::erase_if(to, is_other);
  }
  if (list[0] == std::ssize(from)) return absl::OkStatus();
  return InvalidArgument(
      "'x' must have an entry for each axis of the format, or for each spatial "
      "axis, but has shape ",
      list);
}

absl::Status TranslatedShape(OpContext& op) {
  RETURN_IF_ERROR(AxisDestinations(op).status());
  return ShapeOfFirstInput(op);
}

}  // namespace

absl::StatusOr<Dims> AxisDestinations(const OpContext& op) {
  std::string from = op.attrs().String("src_format");
  std::string to = op.attrs().String("dst_format");
  RETURN_IF_ERROR(CheckFormats(from, to));
  if (op.name() == "DataFormatVecPermute") RETURN_IF_ERROR(FitFormatsToList(op.shape(0), from, to));
  Dims destinations;
  for (const char axis : from) destinations.push_back(static_cast<int64_t>(to.find(axis)));
  return destinations;
}

void AddDataFormatOps(OpRegistry& ops) {
  for (const char* name : {"DataFormatDimMap", "DataFormatVecPermute"}) {
    ops.Add(name, "x: T -> y: T",
            "T: index = int32; src_format: string = 'NHWC'; dst_format: string = 'NCHW'",
            TranslatedShape);
  }
}

}  // namespace partita
