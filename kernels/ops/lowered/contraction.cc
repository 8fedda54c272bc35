#include "kernels/ops/lowered/contraction.h"

#include <algorithm>
#include <cstdlib>

#include "kernels/framework/attr_value.h"

namespace partita {
namespace {

// Merges adjacent axes that form one longer axis in all three tensors.
ContractionAxes Merged(const ContractionAxes& axes) {
  ContractionAxes merged;
  for (const ContractionAxis& axis : axes) {
    const bool continues = !merged.empty() && merged.back().a == axis.a * axis.size &&
                           merged.back().b == axis.b * axis.size &&
                           merged.back().c == axis.c * axis.size;
    if (!continues) merged.emplace_back();
    merged.back() = {.size = merged.back().size * axis.size, .a = axis.a, .b = axis.b, .c = axis.c};
  }
  return merged;
}

void SortOutermostFirst(ContractionAxes& axes, int64_t ContractionAxis::* stride) {
  std::ranges::stable_sort(axes, std::greater(),
                           [&](const ContractionAxis& axis) { return std::abs(axis.*stride); });
}

// A ContractionAxis and a PaddedAxis are each stored in an attribute as four numbers.
template <typename Axis>
std::vector<int64_t> Flattened(const std::vector<Axis>& axes) {
  std::vector<int64_t> numbers;
  for (const auto& [first, second, third, fourth] : axes)
    numbers.insert(numbers.end(), {first, second, third, fourth});
  return numbers;
}

template <typename Axis = ContractionAxis>
std::vector<Axis> Unflattened(const std::vector<int64_t>& numbers) {
  std::vector<Axis> axes;
  for (size_t i = 0; i < numbers.size(); i += 4)
    axes.push_back({numbers[i], numbers[i + 1], numbers[i + 2], numbers[i + 3]});
  return axes;
}

// The stride is zero along an axis on which the tensor is broadcast.
int64_t StrideFromEnd(const Shape& shape, const Dims& strides, int from_end) {
  return from_end <= shape.rank() && shape[-from_end] != 1 ? strides[shape.rank() - from_end] : 0;
}

// The strides of [batch, depth, height, width, channels].
Dims ImageStrides(const Dims& pixels, int64_t channels) {
  return Shape{1, pixels[0], pixels[1], pixels[2], channels}.Strides();
}

}  // namespace

int64_t Volume(std::span<const ContractionAxis> axes) {
  int64_t volume = 1;
  for (const ContractionAxis& axis : axes) volume *= axis.size;
  return volume;
}

ContractionAxis Locate(std::span<const ContractionAxis> axes, int64_t position) {
  ContractionAxis offsets;
  for (auto axis = axes.rbegin(); position > 0; ++axis) {
    const int64_t index = position % axis->size;
    position /= axis->size;
    offsets.a += index * axis->a;
    offsets.b += index * axis->b;
    offsets.c += index * axis->c;
  }
  return offsets;
}

ContractionAxes MatMulAxes(const GemmShape& gemm, const Shape& a, const Shape& b, const Shape& c,
                           const OperandStrides& strides) {
  const auto in_a = [&](int from_end) { return StrideFromEnd(a, strides.a, from_end); };
  const auto in_b = [&](int from_end) { return StrideFromEnd(b, strides.b, from_end); };
  const auto in_c = [&](int from_end) { return StrideFromEnd(c, strides.c, from_end); };
  ContractionAxes axes = {
      {.size = gemm.rows, .a = in_a(gemm.transpose_a ? 1 : 2), .c = in_c(2)},
      {.size = gemm.depth,
       .a = in_a(gemm.transpose_a ? 2 : 1),
       .b = in_b(gemm.transpose_b ? 1 : 2)},
      {.size = gemm.columns, .b = in_b(gemm.transpose_b ? 2 : 1), .c = in_c(1)}};
  for (int from_end = 3; from_end <= c.rank(); ++from_end)
    axes.push_back({c[-from_end], in_a(from_end), in_b(from_end), in_c(from_end)});
  return axes;
}

ContractionAxes EinsumAxes(const EinsumGeometry& einsum, const Shape& a, const Shape& b,
                           const OperandStrides& strides) {
  ContractionAxes axes(einsum.sizes.size());
  for (size_t label = 0; label < axes.size(); ++label)
    axes[label].size = std::max<int64_t>(1, einsum.sizes[label]);
  // A label that a tensor repeats is a diagonal.
  for (int axis = 0; axis < a.rank(); ++axis)
    axes[einsum.inputs[0][axis]].a += a[axis] == 1 ? 0 : strides.a[axis];
  for (int axis = 0; axis < b.rank(); ++axis)
    axes[einsum.inputs[1][axis]].b += b[axis] == 1 ? 0 : strides.b[axis];
  for (size_t axis = 0; axis < einsum.output.size(); ++axis)
    axes[einsum.output[axis]].c += strides.c[axis];
  return axes;
}

std::optional<Contraction> Contraction::Of(const ContractionAxes& axes, int64_t b_offset) {
  Contraction contraction{.b_offset = b_offset};
  ContractionAxes columns;
  for (const ContractionAxis& axis : axes) {
    if (axis.size == 1) continue;
    if (axis.c == 0) {
      contraction.depth.push_back(axis);
    } else if (axis.b == 0) {
      contraction.rows.push_back(axis);
    } else {
      (axis.a == 0 ? columns : contraction.batch).push_back(axis);
    }
  }
  SortOutermostFirst(columns, &ContractionAxis::c);
  columns = Merged(columns);
  if (columns.empty() || columns.back().c != 1) return std::nullopt;
  contraction.columns = columns.back();
  contraction.batch.insert(contraction.batch.end(), columns.begin(), columns.end() - 1);

  SortOutermostFirst(contraction.batch, &ContractionAxis::c);
  SortOutermostFirst(contraction.rows, &ContractionAxis::c);
  SortOutermostFirst(contraction.depth, &ContractionAxis::a);
  contraction.batch = Merged(contraction.batch);
  contraction.rows = Merged(contraction.rows);
  contraction.depth = Merged(contraction.depth);
  if (contraction.depth.empty()) contraction.depth.emplace_back();
  return contraction;
}

Contraction Contraction::FromAttrs(const Attrs& attrs) {
  return {.batch = Unflattened(attrs.Ints("batch")),
          .rows = Unflattened(attrs.Ints("rows")),
          .depth = Unflattened(attrs.Ints("depth")),
          .columns = Unflattened(attrs.Ints("columns"))[0],
          .b_offset = attrs.Int("b_offset"),
          .has_separate_runs = attrs.Bool("has_separate_runs"),
          .padding = Unflattened<PaddedAxis>(attrs.Ints("padded_axes"))};
}

void Contraction::AddTo(Attrs& attrs) const {
  attrs.Set("batch", Flattened(batch));
  attrs.Set("rows", Flattened(rows));
  attrs.Set("depth", Flattened(depth));
  attrs.Set("columns", Flattened(ContractionAxes{columns}));
  attrs.Set("b_offset", b_offset);
  attrs.Set("has_separate_runs", has_separate_runs);
  attrs.Set("padded_axes", Flattened(padding));
}

Contraction Contraction::PackingOnly() const {
  const auto only_in_b = [](ContractionAxes axes) {
    for (ContractionAxis& axis : axes) axis.a = axis.c = 0;
    return Merged(axes);
  };
  return {.batch = only_in_b(batch),
          .depth = only_in_b(depth),
          .columns = columns,
          .b_offset = b_offset};
}

Shape Contraction::PackedShape() const {
  return {Volume(batch), CeilDiv(columns.size, kPanelColumns), Volume(depth), kPanelColumns};
}

int64_t Contraction::Multiplications() const {
  const int64_t results = Volume(batch) * Volume(rows) * columns.size;
  return std::min(SaturatingMultiply(results, Volume(depth)), Shape::kMaxElements);
}

std::optional<ConvAsContraction> ConvAsContraction::Of(const ConvGeometry& conv,
                                                       ConvResult result) {
  // The input's gradient slides the filter, reversed, over the output's gradient.
  const bool is_reversed = result == ConvResult::kInput;
  ConvAsContraction form{.a = is_reversed ? 2 : 0, .b = result == ConvResult::kFilter ? 2 : 1};
  Dims padded;
  Dims positions;
  Dims taps;
  for (const WindowAxis& axis : conv.window.axes) {
    const int64_t source = is_reversed ? axis.output : axis.input;
    const int64_t count = is_reversed ? axis.input : axis.output;
    const int64_t before = is_reversed ? axis.extent() - 1 - axis.pad_before : axis.pad_before;
    if (is_reversed && (axis.stride != 1 || before < 0)) return std::nullopt;
    const int64_t reach = (count - 1) * axis.stride + axis.extent();
    // More padding than image would be mostly wasted work.
    if (reach > 3 * source) return std::nullopt;
    form.pad_before.push_back(before);
    form.pad_after.push_back(std::max<int64_t>(0, reach - before - source));
    padded.push_back(before + source + form.pad_after.back());
    positions.push_back(count);
    taps.push_back(axis.taps);
  }

  // The axes are laid out with the padded image as a, the filter as b and the other image as c. For
  // the filter's gradient, b and c change places afterwards.
  const Dims slid = ImageStrides(padded, is_reversed ? conv.output_channels : conv.input_channels);
  const Dims other =
      ImageStrides(positions, is_reversed ? conv.input_channels : conv.output_channels);
  const Dims filter = ImageStrides(taps, conv.group_inputs() * conv.output_channels);
  ContractionAxes axes = {{.size = conv.window.batch, .a = slid[0], .c = other[0]}};
  int64_t filter_offset = 0;
  for (int i = 0; i < 3; ++i) {
    const WindowAxis& axis = conv.window.axes[i];
    axes.push_back({.size = positions[i], .a = axis.stride * slid[i + 1], .c = other[i + 1]});
    axes.push_back({.size = axis.taps,
                    .a = axis.dilation * slid[i + 1],
                    .b = is_reversed ? -filter[i + 1] : filter[i + 1]});
    if (is_reversed) filter_offset += (axis.taps - 1) * filter[i + 1];
  }
  ContractionAxes channels = {
      {conv.groups, conv.group_inputs(), conv.group_outputs(), conv.group_outputs()},
      {.size = conv.group_inputs(), .a = 1, .b = conv.output_channels},
      {.size = conv.group_outputs(), .b = 1, .c = 1}};
  for (ContractionAxis& axis : channels) {
    if (is_reversed) std::swap(axis.a, axis.c);
    axes.push_back(axis);
  }
  if (result == ConvResult::kFilter) {
    for (ContractionAxis& axis : axes) std::swap(axis.b, axis.c);
  }

  std::optional<Contraction> contraction = Contraction::Of(axes, filter_offset);
  if (!contraction) return std::nullopt;
  form.contraction = *std::move(contraction);
  return form;
}

bool ConvAsContraction::is_padded() const {
  return std::ranges::any_of(Join(pad_before, pad_after), [](int64_t count) { return count != 0; });
}

}  // namespace partita
