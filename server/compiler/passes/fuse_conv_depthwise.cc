// The `bands` pass. It fuses a lowered convolution with the depthwise convolution of its result, so
// that they run tile by tile and the images between them stay in the cache.

#include "kernels/framework/attr_value.h"
#include "kernels/framework/op_role.h"
#include "kernels/ops/lowered/contraction.h"
#include "kernels/ops/lowered/epilogue.h"
#include "server/compiler/analysis/graph_queries.h"
#include "server/compiler/passes/passes.h"
#include "server/compiler/passes/shaped_rewriter.h"

namespace partita {
namespace {

// Smaller images stay in the cache as they are. Larger weights would evict a tile from it.
constexpr int64_t kLeastImageElements = 256 << 10;
constexpr int64_t kMostWeights = 32 << 10;

// Whether each row of the GEMM is one pixel of the images, in their order.
bool GivesPixels(const Contraction& gemm, const Shape& images) {
  int64_t stride = gemm.columns.size;
  for (auto axis = gemm.rows.rbegin(); axis != gemm.rows.rend(); ++axis) {
    if (axis->size > 1 && axis->c != stride) return false;
    stride *= axis->size;
  }
  return Volume(gemm.batch) == 1 && gemm.columns.size == images[-1];
}

// Returns the GEMM whose result only this depthwise convolution uses, if they are worth fusing.
const Node* FindGemm(const Graph& graph, const std::vector<int>& uses, const Node& depthwise) {
  const Shape& images = *KnownShape(graph, depthwise.inputs[0]);
  const Node* node = &depthwise;
  do {
    const Value input = node->inputs[0];
    if (input.is_argument() || uses[input.node] != 1) return nullptr;
    node = &graph.nodes[input.node];
  } while (node->Is(kReshapesInput));
  if (!node->Is(OpRole::kContraction) || node->device != depthwise.device) return nullptr;
  const Contraction gemm = Contraction::FromAttrs(node->attrs());
  const bool is_worthwhile = images.num_elements() >= kLeastImageElements &&
                             gemm.PackedShape().num_elements() <= kMostWeights;
  const bool is_possible = node->attrs().Bool("is_packed") &&
                           !EpilogueForm::FromAttrs(node->attrs()).has_residual() &&
                           GivesPixels(gemm, images);
  return is_worthwhile && is_possible ? node : nullptr;
}

}  // namespace

Graph FuseConvDepthwise(const Graph& graph) {
  const std::vector<int> uses = CountUses(graph);
  ShapedRewriter rewriter(graph);
  for (int index = 0; index < std::ssize(graph.nodes); ++index) {
    const Node& depthwise = graph.nodes[index];
    const Node* gemm =
        depthwise.Is(OpRole::kDepthwise) ? FindGemm(graph, uses, depthwise) : nullptr;
    if (gemm == nullptr) {
      rewriter.Keep(index);
      continue;
    }
    Attrs attrs = depthwise.attrs();
    Contraction::FromAttrs(gemm->attrs()).AddTo(attrs);
    EpilogueForm::FromAttrs(gemm->attrs()).AddTo(attrs, "gemm_");
    attrs.Set("images", PartialShape(*KnownShape(graph, depthwise.inputs[0])));
    attrs.Set("shape", PartialShape(depthwise.output_shapes[0].value()));
    std::vector<Value> inputs;
    inputs.reserve(gemm->inputs.size() + depthwise.inputs.size() - 1);
    for (const Value input : gemm->inputs) inputs.push_back(rewriter.Map(input));
    for (const Value input : std::span(depthwise.inputs).subspan(1))
      inputs.push_back(rewriter.Map(input));

    rewriter.SetOriginFrom(index);
    Node both = rewriter.MakeNode("ContractThenDepthwise", std::move(inputs), std::move(attrs));
    AddOriginalOps(*gemm, both);
    AddOriginalOps(depthwise, both);
    rewriter.Substitute(index, rewriter.Add(std::move(both))[0]);
  }
  return RemoveDeadNodes(rewriter.Finish());
}

}  // namespace partita
