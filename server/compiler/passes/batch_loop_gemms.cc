// Where a loop multiplies each item of a list by fixed weights, as a recurrent layer does with its
// inputs, this multiplies all the items in one GEMM before the loop.

#include "kernels/framework/attr_value.h"
#include "kernels/framework/op_role.h"
#include "kernels/ops/linalg/matmul.h"
#include "server/compiler/analysis/graph_queries.h"
#include "server/compiler/analysis/known_inputs.h"
#include "server/compiler/passes/loop_rewriter.h"
#include "server/compiler/passes/passes.h"

namespace partita {
namespace {

// With more rows a GEMM is efficient as it is.
constexpr int64_t kMaxRowsPerRound = 32;
constexpr int64_t kMaxBatchedElements = int64_t{1} << 22;

class GemmBatcher {
 public:
  explicit GemmBatcher(LoopRewriter& loop)
      : loop_(loop), body_(loop.body()), inside_(loop.inside()), outside_(loop.outside()) {}

  std::vector<Value> Run() {
    for (int index = 0; index < std::ssize(body_.nodes); ++index) {
      if (const std::optional<Value> items = FindAllItems(body_.nodes[index])) {
        Batch(index, *items);
      } else {
        inside_.Keep(index);
      }
    }
    std::vector<Value> results = body_.results;
    for (Value& result : results) result = inside_.Map(result);
    return results;
  }

 private:
  // If the node multiplies a list's item by fixed weights, returns the tensor outside the loop that
  // the list was made from.
  std::optional<Value> FindAllItems(const Node& node) const {
    if (!node.Is(OpRole::kMatMul) || !IsStatic(body_, node)) return std::nullopt;
    const Value item = node.inputs[0];
    const Value weights = node.inputs[1];
    const Shape& result = node.output_shapes[0].value();
    if (result.rank() != 2 || result[0] > kMaxRowsPerRound || item.is_argument() ||
        MatMulGeometryOf(*StaticOp(body_, node)).value().gemm.transpose_a ||
        (!IsPassedThrough(body_, weights) && body_.ConstantOf(weights) == nullptr))
      return std::nullopt;
    const Node& read = body_.nodes[item.node];
    if (!read.Is(OpRole::kGetItem) || !IsPassedThrough(body_, read.inputs[0])) return std::nullopt;
    const Node* list = outside_.ProducerOf(loop_.StartOf(read.inputs[0]));
    if (list == nullptr || !list->Is(OpRole::kListFromTensor)) return std::nullopt;
    const Tensor items = outside_.graph().KnownTensorOf(list->inputs[0]);
    const bool fits = items.dtype() == body_.TypeOf(item) && items.rank() == 3 &&
                      items.size() > 0 && items.shape().From(1) == *KnownShape(body_, item) &&
                      items.dim(0) <= kMaxBatchedElements / result.num_elements();
    return fits ? std::optional(list->inputs[0]) : std::nullopt;
  }

  void Batch(int index, Value items) {
    const Node& matmul = body_.nodes[index];
    const Shape& result = matmul.output_shapes[0].value();
    const Shape shape = outside_.ShapeOf(items);
    const Tensor any_shape = Tensor::Scalar<int32_t>(-1);
    const Tensor* constant = body_.ConstantOf(matmul.inputs[1]);
    Node all = matmul;
    all.inputs = {
        outside_.Reshaped(items, {shape[0] * shape[1], shape[2]}),
        constant != nullptr ? outside_.Constant(*constant) : loop_.StartOf(matmul.inputs[1])};
    outside_.InferShapes(all);
    const Value rows =
        outside_.Reshaped(outside_.Add(std::move(all))[0], {shape[0], result[0], result[1]});
    Node list = outside_.MakeNode("TensorListFromTensor", {rows, outside_.Constant(any_shape)});
    list.output_shapes = {Shape()};
    const Value carried = loop_.Carry(outside_.Add(std::move(list))[0]);

    const int read = matmul.inputs[0].node;
    inside_.SetOriginFrom(read);
    Attrs attrs;
    attrs.Set("element_dtype", matmul.operation->outputs[0].dtype);
    const Value position = inside_.Map(body_.nodes[read].inputs[1]);
    Node item = inside_.MakeNode("TensorListGetItem",
                                 {carried, position, inside_.Constant(any_shape)}, attrs);
    item.output_shapes = {result};
    inside_.Substitute(index, inside_.Add(std::move(item))[0]);
  }

  LoopRewriter& loop_;
  const Graph& body_;
  ShapedRewriter& inside_;
  ShapedRewriter& outside_;
};

}  // namespace

void BatchLoopGemms(Module& module) {
  LoopRewriter::EditEach(module, [](LoopRewriter& loop) { return GemmBatcher(loop).Run(); });
}

}  // namespace partita
