#include "kernels/ops/epilogue.h"

#include "kernels/ops/attr_value.h"

namespace partita {

EpilogueForm EpilogueForm::FromAttrs(const Attrs& attrs) {
  return {.has_scale = attrs.Bool("has_scale"),
          .has_shift = attrs.Bool("has_shift"),
          .has_residual = attrs.Bool("has_residual"),
          .low = attrs.Float("low"),
          .high = attrs.Float("high")};
}

void EpilogueForm::AddTo(Attrs& attrs) const {
  attrs.Set("N", int64_t{has_scale} + int64_t{has_shift} + int64_t{has_residual});
  attrs.Set("has_scale", has_scale);
  attrs.Set("has_shift", has_shift);
  attrs.Set("has_residual", has_residual);
  attrs.Set("low", low);
  attrs.Set("high", high);
}

Epilogue EpilogueForm::Bind(const KernelContext& context) const {
  Epilogue epilogue{.low = low, .high = high};
  int input = context.num_inputs();
  if (has_residual) epilogue.residual = context.input(--input).data<float>();
  if (has_shift) epilogue.shift = context.input(--input).data<float>();
  if (has_scale) epilogue.scale = context.input(--input).data<float>();
  return epilogue;
}

}  // namespace partita
