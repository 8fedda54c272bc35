// Kernels for StringJoin, ReduceJoin, UnsortedSegmentJoin and StringNGrams.

#include <algorithm>

#include "kernels/cpu/common/indices.h"
#include "kernels/cpu/common/rows.h"
#include "kernels/cpu/sparse/sparse_tensor.h"
#include "kernels/cpu/text/strings.h"
#include "kernels/framework/kernel.h"
#include "tensor/interrupt.h"

namespace partita {
namespace {

// Sets `joined` to piece(0) up to piece(count - 1), with the separator between them.
template <typename Piece>
absl::Status JoinPieces(int64_t count, const Piece& piece, std::string_view separator,
                        StringBudget& budget, std::string& joined) {
  if (count == 0) return absl::OkStatus();
  int64_t bytes = SaturatingMultiply(count - 1, std::ssize(separator));
  for (int64_t i = 0; i < count; ++i) {
    PollInterrupt();
    bytes = SaturatingAdd(bytes, std::ssize(piece(i)));
  }
  RETURN_IF_ERROR(budget.Spend(bytes));
  joined.reserve(bytes);
  for (int64_t i = 0; i < count; ++i) {
    PollInterrupt();
    if (i > 0) joined += separator;
    joined += piece(i);
  }
  return absl::OkStatus();
}

absl::Status JoinInputs(const std::string& separator, KernelContext& context) {
  StringBudget budget(context);
  const std::span<std::string> out = context.output(0).mutable_values<std::string>();
  for (size_t i = 0; i < out.size(); ++i) {
    const auto piece = [&](int64_t input) -> std::string_view {
      const Tensor& texts = *context.inputs()[input];
      return texts.data<std::string>()[texts.rank() == 0 ? 0 : i];
    };
    RETURN_IF_ERROR(JoinPieces(context.num_inputs(), piece, separator, budget, out[i]));
  }
  return absl::OkStatus();
}

struct AxisJoin {
  std::string separator;
  StridedView kept;
  StridedView reduced;
};

absl::Status JoinAxes(const AxisJoin& join, KernelContext& context) {
  StringBudget budget(context);
  const std::span<std::string> out = context.output(0).mutable_values<std::string>();
  const int64_t count = context.input(0).size() / std::ssize(out);
  for (int64_t i = 0; i < std::ssize(out); ++i) {
    const int64_t first = OffsetOf(join.kept, i);
    const auto piece = [&](int64_t index) -> std::string_view {
      return context.input(0).data<std::string>()[first + OffsetOf(join.reduced, index)];
    };
    RETURN_IF_ERROR(JoinPieces(count, piece, join.separator, budget, out[i]));
  }
  return absl::OkStatus();
}

absl::Status JoinSegments(const std::string& separator, KernelContext& context) {
  const Tensor& ids = context.input(1);
  const Shape row_shape = context.input(0).shape().From(ids.rank());
  const int64_t segments = IntegerAt(context.input(2), 0);
  RETURN_IF_ERROR(context.AllocateOutput(0, Join(Dims{segments}, row_shape.dims())));
  StringBudget budget(context);
  const int64_t row_size = row_shape.num_elements();
  const auto* piece = context.input(0).data<std::string>();
  for (int64_t row = 0; row < ids.size(); ++row) {
    PollInterrupt();
    const int64_t id = IntegerAt(ids, row);
    if (id < 0 || id >= segments)
      return InvalidArgument("segment id ", id, " is not in [0, ", segments, ")");
    for (std::string& joined :
         context.output(0).mutable_values<std::string>().subspan(id * row_size, row_size)) {
      // As in TensorFlow, no separator follows the empty strings at the start of a segment.
      if (!joined.empty()) RETURN_IF_ERROR(budget.Append(separator, joined));
      RETURN_IF_ERROR(budget.Append(*piece++, joined));
    }
  }
  return absl::OkStatus();
}

// All the n-grams of one width in one row.
struct Windows {
  int64_t width;
  int64_t padding;
  int64_t count;
};

struct NGrams {
  absl::StatusOr<std::vector<Windows>> WindowsOver(int64_t length) const {
    std::vector<Windows> all;
    for (const int64_t width : widths) {
      const int64_t padding = pad_width < 0 ? width - 1 : std::min(pad_width, width - 1);
      const int64_t count = length + 2 * padding - width + 1;
      if (count > 0) all.push_back({.width = width, .padding = padding, .count = count});
    }
    if (all.empty() && keeps_short_rows && length > 0) {
      if (pad_width < 0)
        return InvalidArgument("with no widths, the padding must not be negative: ", pad_width);
      all.push_back({.width = length + 2 * pad_width, .padding = pad_width, .count = 1});
    }
    return all;
  }

  absl::Status JoinWindows(std::span<const std::string> row, const Windows& windows,
                           StringBudget& budget, std::string* out) const {
    for (int64_t i = 0; i < windows.count; ++i) {
      const auto piece = [&](int64_t index) -> std::string_view {
        const int64_t position = i + index - windows.padding;
        if (position < 0) return left_pad;
        return position < std::ssize(row) ? row[position] : right_pad;
      };
      RETURN_IF_ERROR(JoinPieces(windows.width, piece, separator, budget, out[i]));
    }
    return absl::OkStatus();
  }

  std::string separator;
  std::string left_pad;
  std::string right_pad;
  std::vector<int64_t> widths;
  // If negative, each width is padded as far as it can be.
  int64_t pad_width = 0;
  bool keeps_short_rows = false;
};

// Writes the row splits of the n-grams, and allocates the output for the n-grams themselves.
absl::Status CountNGrams(const NGrams& ngrams, const Dims& splits, KernelContext& context) {
  int64_t count = 0;
  int64_t pieces = 0;
  for (int64_t row = 1; row < std::ssize(splits); ++row) {
    PollInterrupt(std::ssize(ngrams.widths));
    ASSIGN_OR_RETURN(const auto all, ngrams.WindowsOver(splits[row] - splits[row - 1]));
    for (const Windows& windows : all) {
      count = SaturatingAdd(count, windows.count);
      pieces = SaturatingAdd(pieces, SaturatingMultiply(windows.count, windows.width));
    }
    RETURN_IF_ERROR(WriteRowSplit(context.output(1), row, count));
  }
  // An empty piece counts as a byte, which bounds the time that wide padding takes.
  RETURN_IF_ERROR(context.RequireMemory(pieces, 1 + std::ssize(ngrams.separator)));
  return context.AllocateOutput(0, {count});
}

absl::Status JoinNGrams(const NGrams& ngrams, KernelContext& context) {
  const std::span<const std::string> tokens = context.input(0).values<std::string>();
  const Tensor& given_splits = context.input(1);
  RETURN_IF_ERROR(AllocateZeroedOutput(context, 1, given_splits.shape().dims()));
  if (tokens.empty() && given_splits.size() == 0) return context.AllocateOutput(0, {0});
  ASSIGN_OR_RETURN(const Dims splits, ReadRowSplits(given_splits, std::ssize(tokens)));
  // TensorFlow pads an empty row only if some other row has tokens.
  if (tokens.empty()) return context.AllocateOutput(0, {0});

  RETURN_IF_ERROR(CountNGrams(ngrams, splits, context));
  StringBudget budget(context);
  auto* out = context.output(0).mutable_data<std::string>();
  for (size_t i = 1; i < splits.size(); ++i) {
    PollInterrupt(std::ssize(ngrams.widths));
    const auto row = tokens.subspan(splits[i - 1], splits[i] - splits[i - 1]);
    ASSIGN_OR_RETURN(const auto all, ngrams.WindowsOver(std::ssize(row)));
    for (const Windows& windows : all) {
      RETURN_IF_ERROR(ngrams.JoinWindows(row, windows, budget, out));
      out += windows.count;
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<Kernel> MakeJoin(const OpContext& op) {
  return MakeKernel(JoinInputs, op.attrs().String("separator"));
}

// The axis that is given first is joined first, and so varies fastest.
absl::StatusOr<Kernel> MakeReduceJoin(const OpContext& op) {
  AxisJoin join{.separator = op.attrs().String("separator"), .kept = StridedView::Of(op.shape(0))};
  for (const int64_t given : Integers(op.value(1))) {
    ASSIGN_OR_RETURN(const int axis, NormalizeAxis(given, op.rank(0)));
    join.reduced.dims.insert(join.reduced.dims.begin(), std::exchange(join.kept.dims[axis], 1));
    join.reduced.strides.insert(join.reduced.strides.begin(), join.kept.strides[axis]);
  }
  return MakeKernel(JoinAxes, std::move(join));
}

absl::StatusOr<Kernel> MakeSegmentJoin(const OpContext& op) {
  return MakeKernel(JoinSegments, op.attrs().String("separator"));
}

absl::StatusOr<Kernel> MakeNGrams(const OpContext& op) {
  const Attrs& attrs = op.attrs();
  return MakeKernel(JoinNGrams, {.separator = attrs.String("separator"),
                                 .left_pad = attrs.String("left_pad"),
                                 .right_pad = attrs.String("right_pad"),
                                 .widths = attrs.Ints("ngram_widths"),
                                 .pad_width = attrs.Int("pad_width"),
                                 .keeps_short_rows = attrs.Bool("preserve_short_sequences")});
}

}  // namespace

void AddStringJoinKernels(KernelRegistry& kernels) {
  kernels.Add("StringJoin", MakeJoin);
  kernels.Add("ReduceJoin", MakeReduceJoin);
  kernels.Add("UnsortedSegmentJoin", MakeSegmentJoin);
  kernels.Add("StringNGrams", MakeNGrams);
}

}  // namespace partita
