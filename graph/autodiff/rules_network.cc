#include "graph/autodiff/rules.h"
#include "kernels/framework/attr_value.h"

namespace partita::autodiff {
namespace {

using namespace formula;  // NOLINT(google-build-using-namespace)

Expr RowSums(Expr x) { return Sum(x, Int(x, -1), true); }
Expr AsColumn(Expr x) { return Op("ExpandDims", {x, Int(x, -1)}); }
Expr OfSoftmax(Expr softmax, Expr dy) { return (dy - RowSums(dy * softmax)) * softmax; }

// The second output is the derivative of the first, so a gradient for it is of second order.
Expr OfLogits(const GradContext& ctx) {
  const Expr gradient = AsColumn(ctx.dy(0)) * ctx.y(1);
  return ctx.has_dy(1) ? gradient + OfSoftmax(Op("Softmax", {ctx.x()}), ctx.dy(1)) : gradient;
}

Exprs CrossEntropy(const GradContext& ctx) {
  Expr of_labels = -AsColumn(ctx.dy(0)) * Op("LogSoftmax", {ctx.x()});
  if (ctx.has_dy(1)) of_labels = of_labels - ctx.dy(1);
  return {SumTo(OfLogits(ctx), ctx.x(0)), SumTo(of_labels, ctx.x(1))};
}

Exprs SpreadBias(const GradContext& ctx) {
  return {ctx.WithSameAttrs("BiasAdd", {Zeros(ctx.x(), ctx.x().dtype()), ctx.dy()})};
}

// The three ops are linear in each tensor, and each one's gradients are the other two.
void AddConvolution(GradientRegistry& rules, const char* forward, const char* of_input,
                    const char* of_filter) {
  rules.Add(forward, [=](const GradContext& ctx) {
    return Exprs{ctx.WithSameAttrs(of_input, {ShapeOf(ctx.x(0)), ctx.x(1), ctx.dy()}),
                 ctx.WithSameAttrs(of_filter, {ctx.x(0), ShapeOf(ctx.x(1)), ctx.dy()})};
  });
  rules.Add(of_input, [=](const GradContext& ctx) {
    return Exprs{{},
                 ctx.WithSameAttrs(of_filter, {ctx.dy(), ShapeOf(ctx.x(1)), ctx.x(2)}),
                 ctx.WithSameAttrs(forward, {ctx.dy(), ctx.x(1)})};
  });
  rules.Add(of_filter, [=](const GradContext& ctx) {
    return Exprs{ctx.WithSameAttrs(of_input, {ShapeOf(ctx.x(0)), ctx.dy(), ctx.x(2)}),
                 {},
                 ctx.WithSameAttrs(forward, {ctx.x(0), ctx.dy()})};
  });
}

void AddPooling(GradientRegistry& rules, const std::string& suffix) {
  const std::string max = "MaxPool" + suffix;
  const std::string mean = "AvgPool" + suffix;
  rules.Add(max, [=](const GradContext& ctx) {
    return Exprs{ctx.WithSameAttrs(max + "Grad", {ctx.x(), ctx.y(), ctx.dy()})};
  });
  rules.Add(max + "Grad", [=](const GradContext& ctx) {
    return Exprs{{}, {}, ctx.WithSameAttrs(max + "GradGrad", {ctx.x(0), ctx.x(1), ctx.dy()})};
  });
  rules.Add(mean, [=](const GradContext& ctx) {
    return Exprs{ctx.WithSameAttrs(mean + "Grad", {ShapeOf(ctx.x()), ctx.dy()})};
  });
  rules.Add(mean + "Grad",
            [=](const GradContext& ctx) { return Exprs{{}, ctx.WithSameAttrs(mean, {ctx.dy()})}; });
}

// As in TensorFlow, no gradient flows back through the outputs that give the batch's statistics.
GradientRule BatchNorm(const char* fused) {
  return [fused](const GradContext& ctx) {
    const bool is_training = ctx.attrs().Bool("is_training");
    Exprs inputs = {ctx.dy(), ctx.x(0), ctx.x(1)};
    for (const int i : {3, 4}) inputs.push_back(is_training ? ctx.y(i) : ctx.x(i));
    if (ctx.node().num_outputs() > 5) inputs.push_back(ctx.y(5));
    const Outputs gradients = ctx.builder().Add(fused, inputs, ctx.attrs());
    return Exprs{gradients[0], gradients[1], gradients[2]};
  };
}

GradientRule Resize(const char* fused) {
  return [fused](const GradContext& ctx) {
    return Exprs{ctx.WithSameAttrs(fused, {ctx.dy(), ctx.x()})};
  };
}

Exprs ResizeNearest(const GradContext& ctx) {
  const Expr size = Op("Gather", {ShapeOf(ctx.x()), Ints(ctx.x(), {1, 2})});
  return {ctx.WithSameAttrs("ResizeNearestNeighborGrad", {ctx.dy(), size})};
}

}  // namespace

void AddNetworkRules(GradientRegistry& rules) {
  rules.Add("BiasAdd", [](const GradContext& ctx) {
    return Exprs{ctx.dy(), ctx.WithSameAttrs("BiasAddGrad", {ctx.dy()})};
  });
  rules.Add("BiasAddGrad", SpreadBias);
  rules.Add("Softmax", [](const GradContext& ctx) { return Exprs{OfSoftmax(ctx.y(), ctx.dy())}; });
  rules.Add("LogSoftmax", [](const GradContext& ctx) {
    return Exprs{ctx.dy() - RowSums(ctx.dy()) * Op("Exp", {ctx.y()})};
  });
  rules.Add("SoftmaxCrossEntropyWithLogits", CrossEntropy);
  rules.Add("SparseSoftmaxCrossEntropyWithLogits",
            [](const GradContext& ctx) { return Exprs{OfLogits(ctx)}; });

  AddConvolution(rules, "Conv2D", "Conv2DBackpropInput", "Conv2DBackpropFilter");
  AddConvolution(rules, "Conv3D", "Conv3DBackpropInputV2", "Conv3DBackpropFilterV2");
  AddConvolution(rules, "DepthwiseConv2dNative", "DepthwiseConv2dNativeBackpropInput",
                 "DepthwiseConv2dNativeBackpropFilter");
  AddPooling(rules, "");
  AddPooling(rules, "3D");
  rules.Add("MaxPoolV2", [](const GradContext& ctx) {
    return Exprs{
        ctx.WithSameAttrs("MaxPoolGradV2", {ctx.x(), ctx.y(), ctx.dy(), ctx.x(1), ctx.x(2)})};
  });

  rules.Add("FusedBatchNorm", BatchNorm("FusedBatchNormGrad"));
  rules.Add("FusedBatchNormV2", BatchNorm("FusedBatchNormGradV2"));
  rules.Add("FusedBatchNormV3", BatchNorm("FusedBatchNormGradV3"));
  rules.Add("LRN", [](const GradContext& ctx) {
    return Exprs{ctx.WithSameAttrs("LRNGrad", {ctx.dy(), ctx.x(), ctx.y()})};
  });
  rules.Add("ResizeBilinear", Resize("ResizeBilinearGrad"));
  rules.Add("ResizeBicubic", Resize("ResizeBicubicGrad"));
  rules.Add("ResizeNearestNeighbor", ResizeNearest);
}

}  // namespace partita::autodiff
