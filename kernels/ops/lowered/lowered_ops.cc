// The ops that only the compiler makes. It has checked their shapes already.

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "kernels/framework/fused_program.h"
#include "kernels/framework/op_registry.h"
#include "kernels/framework/op_role.h"
#include "kernels/ops/lowered/contraction.h"
#include "kernels/ops/lowered/epilogue.h"

namespace partita {
namespace {

absl::Status DeclaredShape(OpContext& op) {
  const std::span<const int64_t> dims = op.attrs().ShapeAttr("shape").dims();
  return op.SetOutputDims(0, Dims(dims.begin(), dims.end()));
}

absl::Status PackedShape(OpContext& op) {
  return op.SetOutput(0, Contraction::FromAttrs(op.attrs()).PackedShape());
}

absl::Status DepthwiseShape(OpContext& op) {
  ASSIGN_OR_RETURN(const ConvGeometry conv, ConvGeometryOf(op, ConvResult::kOutput));
  return op.SetOutput(0, conv.output_shape);
}

absl::Status FusedShapes(OpContext& op) {
  for (int i = 0; i < op.num_outputs(); ++i)
    RETURN_IF_ERROR(op.SetOutput(i, op.operation().fused->outputs[i].shape));
  return absl::OkStatus();
}

void AddGemmOps(OpRegistry& ops) {
  constexpr char kAxes[] =
      "batch: list(int); rows: list(int); depth: list(int); columns: list(int); b_offset: int; "
      "has_separate_runs: bool; padded_axes: list(int)";
  ops.Add("Contract", "a: float32, b: float32, terms: N * float32 -> c: float32",
          absl::StrCat(kAxes, "; is_packed: bool; shape: shape; ", EpilogueForm::kAttrs),
          DeclaredShape, kNoAliasing);
  ops.Add("PackColumns", "b: float32 -> packed: float32", kAxes, PackedShape, kNoAliasing);
  const std::string depthwise = absl::StrCat(
      "strides: list(int); dilations: list(int); padding: string; explicit_paddings: list(int); "
      "zeros: list(int); ",
      EpilogueForm::kAttrs);
  ops.Add("DepthwiseWithEpilogue",
          "input: float32, filter: float32, terms: N * float32 -> output: float32", depthwise,
          DepthwiseShape, kNoAliasing);
  // A Contract fused with a DepthwiseWithEpilogue. The GEMM has a prepacked b, and its result has
  // the shape `images`.
  const std::string gemm_epilogue =
      absl::StrReplaceAll(absl::StrCat("; ", EpilogueForm::kAttrs), {{"; ", "; gemm_"}});
  ops.Add("ContractThenDepthwise",
          "a: float32, b: float32, gemm_terms: gemm_N * float32, filter: float32, "
          "terms: N * float32 -> output: float32",
          absl::StrCat(kAxes, "; images: shape; shape: shape; ", depthwise, gemm_epilogue),
          DeclaredShape, kNoAliasing);
  ops.Mark({"Contract"}, 0, OpRole::kContraction);
  ops.Mark({"DepthwiseWithEpilogue"}, 0, OpRole::kDepthwise);
  ops.Mark({"PackColumns"}, 0, OpRole::kPrepareWeights);
}

// A 3x3 convolution as GEMMs on transformed tiles, each of which gives `tile` by `tile` pixels.
// With n = tile + 2, the filter becomes [n * n, inputs, outputs], and images are [batch, rows of
// tiles, columns of tiles, n * n, channels] between WinogradInput and WinogradOutput. The latter
// also takes the original images and filter, to recompute tiles that hold an infinity or a NaN.
void AddWinogradOps(OpRegistry& ops) {
  constexpr char kTiled[] = "tile: int; shape: shape; ";
  const std::string placed = absl::StrCat(kTiled, "pad_top: int; pad_left: int; ");
  ops.Add("WinogradFilter", "filter: float32 -> transformed: float32", kTiled, DeclaredShape,
          kNoAliasing);
  ops.Add("WinogradInput", "images: float32 -> tiles: float32", placed, DeclaredShape, kNoAliasing);
  ops.Add("WinogradOutput",
          "tiles: float32, images: float32, filter: float32, terms: N * float32 -> output: float32",
          absl::StrCat(placed, EpilogueForm::kAttrs), DeclaredShape, kNoAliasing);
  ops.Mark({"WinogradFilter"}, 0, OpRole::kPrepareWeights);
}

void AddPlacementOps(OpRegistry& ops) {
  ops.Add("Copy", "input: T -> output: T", "T: type", ShapeOfFirstInput);
  ops.Mark({"Copy"}, 0, OpRole::kCopy);
  // Replaces a node that cannot run on the device that it asks for, and fails with the reason.
  ops.Add("Refuse", "inputs: Tin -> outputs: Tout",
          "Tin: list(type); Tout: list(type); reason: string", DependsOnData, kStateful);
}

}  // namespace

void AddLoweredOps(OpRegistry& ops) {
  AddGemmOps(ops);
  AddWinogradOps(ops);
  AddPlacementOps(ops);
  ops.Add("Fused", "inputs: Tin -> outputs: Tout", "Tin: list(type); Tout: list(type)", FusedShapes,
          kNoAliasing);
}

}  // namespace partita
