#include "kernels/ops/epilogue.h"

#include "kernels/ops/attr_value.h"

namespace partita {

EpilogueForm EpilogueForm::FromAttrs(const Attrs& attrs, const std::string& prefix) {
  return {.has_scale = attrs.Bool(prefix + "has_scale"),
          .has_shift = attrs.Bool(prefix + "has_shift"),
          .has_residual = attrs.Bool(prefix + "has_residual"),
          .low = attrs.Float(prefix + "low"),
          .high = attrs.Float(prefix + "high")};
}

void EpilogueForm::AddTo(Attrs& attrs, const std::string& prefix) const {
  attrs.Set(prefix + "N", int64_t{num_terms()});
  attrs.Set(prefix + "has_scale", has_scale);
  attrs.Set(prefix + "has_shift", has_shift);
  attrs.Set(prefix + "has_residual", has_residual);
  attrs.Set(prefix + "low", low);
  attrs.Set(prefix + "high", high);
}

Epilogue EpilogueForm::Bind(const KernelContext& context, int later_inputs) const {
  Epilogue epilogue{.low = low, .high = high};
  int input = context.num_inputs() - later_inputs;
  if (has_residual) epilogue.residual = context.input(--input).data<float>();
  if (has_shift) epilogue.shift = context.input(--input).data<float>();
  if (has_scale) epilogue.scale = context.input(--input).data<float>();
  return epilogue;
}

}  // namespace partita
