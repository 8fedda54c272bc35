// The `products` pass. It replaces each float32 MatMul, Einsum and convolution, together with the
// elementwise nodes after it, by a lowered op with an epilogue, and prepacks invariant weights.

#include <map>

#include "kernels/framework/attr_value.h"
#include "kernels/framework/op_role.h"
#include "server/compiler/passes/epilogue_matcher.h"
#include "server/compiler/passes/passes.h"

namespace partita {
namespace {

Attrs WithShape(const Shape& shape, Attrs attrs = {}) {
  attrs.Set("shape", PartialShape(shape));
  return attrs;
}

// Writes the nodes for one GEMM and its epilogue.
class GemmWriter {
 public:
  GemmWriter(ShapedRewriter& rewriter, const Graph& source, const GemmForm& form,
             const EpilogueMatcher& epilogue, bool is_b_invariant)
      : rewriter_(rewriter),
        source_(source),
        form_(form),
        epilogue_(epilogue),
        result_(source.nodes[epilogue.nodes().back()].output_shapes[0].value()),
        a_(rewriter.Map(form.a)),
        b_(rewriter.Map(form.b)),
        is_b_invariant_(is_b_invariant) {}

  Value operator()(const GemmForm::Direct& direct) {
    Attrs attrs = WithShape(result_);
    const Value a = direct.border ? Padded(*direct.border) : a_;
    const Value b = Operand(direct.contraction, b_, attrs);
    return WithEpilogue("Contract", {a, b}, attrs);
  }

  Value operator()(const GemmForm::Depthwise& depthwise) {
    const ConvGeometry& conv = depthwise.conv;
    const WindowAxis& y = conv.window.height();
    const WindowAxis& x = conv.window.width();
    using Ints = std::vector<int64_t>;
    Attrs attrs;
    attrs.Set("strides", Ints{1, y.stride, x.stride, 1});
    attrs.Set("dilations", Ints{1, y.dilation, x.dilation, 1});
    attrs.Set("padding", std::string("EXPLICIT"));
    attrs.Set("explicit_paddings",
              Ints{0, 0, y.pad_before, y.pad_after, x.pad_before, x.pad_after, 0, 0});
    attrs.Set("zeros", depthwise.zeros);
    const Value filter = rewriter_.Reshaped(b_, {y.taps, x.taps, conv.input_channels, 1});
    return WithEpilogue("DepthwiseWithEpilogue", {PlanarImages(conv), filter}, attrs);
  }

  Value operator()(const GemmForm::Winograd& winograd) {
    const auto& [conv, tile, reverses_filter] = winograd;
    const Window& window = conv.window;
    const int64_t points = (tile + 2) * (tile + 2);
    const int64_t inputs = conv.input_channels;
    const int64_t outputs = conv.output_channels;
    const Shape grid = {window.batch, CeilDiv(window.height().output, tile),
                        CeilDiv(window.width().output, tile)};
    const auto tiles_of = [&](int64_t channels) {
      return Shape(Join(grid.dims(), Dims{points, channels}));
    };
    Attrs tiling;
    tiling.Set("tile", tile);
    tiling.Set("pad_top", window.height().pad_before);
    tiling.Set("pad_left", window.width().pad_before);
    const Value pixels = PlanarImages(conv);
    const Value taps = reverses_filter ? Reversed(b_) : b_;
    const Value filter =
        rewriter_.Op("WinogradFilter", {taps}, WithShape({points, inputs, outputs}, tiling));
    const Value tiles =
        rewriter_.Op("WinogradInput", {pixels}, WithShape(tiles_of(inputs), tiling));

    const Contraction each_point = {
        .batch = {{.size = points, .a = inputs, .b = inputs * outputs, .c = outputs}},
        .rows = {{.size = grid.num_elements(), .a = points * inputs, .c = points * outputs}},
        .depth = {{.size = inputs, .a = 1, .b = outputs}},
        .columns = {.size = outputs, .b = 1, .c = 1}};
    Attrs gemm_attrs = WithShape(tiles_of(outputs));
    EpilogueForm().AddTo(gemm_attrs);
    const Value weights = Operand(each_point, filter, gemm_attrs);
    const Value sums = rewriter_.Op("Contract", {tiles, weights}, gemm_attrs);
    const Shape images = {window.batch, window.height().output, window.width().output, outputs};
    return WithEpilogue("WinogradOutput", {sums, pixels, taps}, WithShape(images, tiling));
  }

 private:
  Value PlanarImages(const ConvGeometry& conv) {
    const Window& window = conv.window;
    return rewriter_.Reshaped(
        a_, {window.batch, window.height().input, window.width().input, conv.input_channels});
  }

  Value Reversed(Value filter) {
    const Value turned = rewriter_.Op("ReverseV2", {filter, rewriter_.Integers({0, 1})});
    return rewriter_.Op("Transpose", {turned, rewriter_.Integers({0, 1, 3, 2})});
  }

  Value Padded(const GemmForm::Border& border) {
    Dims paddings = {0, 0};
    for (size_t axis = 0; axis < border.before.size(); ++axis)
      paddings.insert(paddings.end(), {border.before[axis], border.after[axis]});
    paddings.insert(paddings.end(), {0, 0});
    const Value table = rewriter_.Reshaped(rewriter_.Integers(paddings), {border.images.rank(), 2});
    return rewriter_.Op("Pad", {rewriter_.Reshaped(a_, border.images), table});
  }

  // Adds the contraction to a Contract's attributes, and returns its b, prepacked if it is
  // invariant.
  Value Operand(const Contraction& contraction, Value b, Attrs& attrs) {
    contraction.AddTo(attrs);
    attrs.Set("is_packed", is_b_invariant_);
    if (!is_b_invariant_) return b;
    Attrs packing;
    contraction.PackingOnly().AddTo(packing);
    return rewriter_.Op("PackColumns", {b}, packing);
  }

  Value WithEpilogue(std::string_view op, std::vector<Value> inputs, Attrs attrs) {
    epilogue_.Write(rewriter_, inputs, attrs);
    Node node = rewriter_.MakeNode(op, std::move(inputs), std::move(attrs));
    // An input that is not an operand comes from a Transpose or a Pad that the GEMM has absorbed.
    const Node& gemm = source_.nodes[form_.nodes[0]];
    for (const Value input : gemm.inputs) {
      if (input.is_argument() || input == form_.a || input == form_.b) continue;
      const Node& before = source_.nodes[input.node];
      if (before.Is(OpRole::kTranspose) || before.Is(OpRole::kPadWithZeros))
        AddOriginalOps(before, node);
    }
    for (const int index : epilogue_.nodes()) AddOriginalOps(source_.nodes[index], node);
    return rewriter_.Reshaped(rewriter_.Add(std::move(node))[0], result_);
  }

  ShapedRewriter& rewriter_;
  const Graph& source_;
  const GemmForm& form_;
  const EpilogueMatcher& epilogue_;
  const Shape& result_;
  const Value a_;
  const Value b_;
  const bool is_b_invariant_;
};

}  // namespace

Graph LowerGemms(const Graph& graph, absl::FunctionRef<bool(Value)> is_invariant,
                 bool allows_winograd) {
  const std::vector<int> sole_users = FindSoleUsers(graph);
  std::vector<bool> is_taken(graph.nodes.size());
  // Each GEMM is written in the place of its epilogue's last node, where all its operands are
  // ready.
  std::map<int, std::pair<GemmForm, EpilogueMatcher>> gemms;
  ShapedRewriter rewriter(graph);
  const GemmMatchContext context{.graph = graph,
                                 .sole_users = sole_users,
                                 .is_taken = is_taken,
                                 .is_invariant = is_invariant,
                                 .allows_winograd = allows_winograd};
  for (int index = 0; index < std::ssize(graph.nodes); ++index) {
    if (std::optional<GemmForm> form = GemmForm::Of(context, index)) {
      EpilogueMatcher epilogue(context, *form);
      for (const int node : epilogue.nodes()) is_taken[node] = true;
      const int last = epilogue.nodes().back();
      gemms.emplace(last, std::pair(*std::move(form), std::move(epilogue)));
    }
    if (const auto ending = gemms.extract(index)) {
      const auto& [form, epilogue] = ending.mapped();
      rewriter.SetOriginFrom(form.nodes[0]);
      GemmWriter writer(rewriter, graph, form, epilogue, is_invariant(form.b));
      rewriter.Substitute(index, std::visit(writer, form.method));
    } else if (!is_taken[index]) {
      rewriter.Keep(index);
    }
  }
  return rewriter.Finish();
}

}  // namespace partita
