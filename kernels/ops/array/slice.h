// The geometry of Slice, StridedSlice and the other ops that take a strided slice.

#ifndef PARTITA_KERNELS_OPS_ARRAY_SLICE_H_
#define PARTITA_KERNELS_OPS_ARRAY_SLICE_H_

#include <string_view>

#include "kernels/framework/op_context.h"
#include "kernels/framework/strided_view.h"

namespace partita {

// The attributes of every op that takes a strided slice.
inline constexpr std::string_view kSliceMaskAttrs =
    "begin_mask: int = 0; end_mask: int = 0; ellipsis_mask: int = 0; new_axis_mask: int = 0; "
    "shrink_axis_mask: int = 0";

// The arguments of a strided slice, apart from the tensor that they apply to.
class SliceSpec {
 public:
  // Reads the mask attributes and the `host` inputs 1 to 3, which are begin, end and strides.
  static absl::StatusOr<SliceSpec> Of(const OpContext& op);

  // Returns the view of the selected elements in a tensor of that shape. Its dims are a valid
  // shape, with new axes added and shrunk ones removed.
  absl::StatusOr<StridedView> Resolve(const Shape& shape) const;

 private:
  enum class Kind : uint8_t { kRange, kIndex, kNewAxis, kEllipsis };

  struct Entry {
    Kind kind = Kind::kRange;
    // These are unset where a range runs to the edge of its axis.
    std::optional<int64_t> begin;
    std::optional<int64_t> end;
    int64_t step = 1;
  };

  static absl::Status Apply(const Entry& entry, int axis, StridedView& view);

  absl::InlinedVector<Entry, 4> entries_;
};

// The view of a value that is assigned to `slice`: it is broadcast, after any
// surplus leading axes of size 1 are dropped.
absl::StatusOr<StridedView> AssignedView(const Shape& value, const StridedView& slice);

// The views of input 0 that Slice and StridedSlice give.
absl::StatusOr<StridedView> SliceView(const OpContext& op);
absl::StatusOr<StridedView> StridedSliceView(const OpContext& op);
// The view of the output that StridedSliceGrad writes to.
absl::StatusOr<StridedView> StridedSliceGradView(const OpContext& op);

}  // namespace partita

#endif  // PARTITA_KERNELS_OPS_ARRAY_SLICE_H_
