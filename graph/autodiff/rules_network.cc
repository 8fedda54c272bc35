#include "graph/autodiff/rules.h"
#include "kernels/framework/attr_value.h"

namespace partita::autodiff {
namespace {

using namespace formula;  // NOLINT(google-build-using-namespace)

Expr RowSums(Expr x) { return Sum(x, Int(x, -1), true); }
Expr AsColumn(Expr x) { return Op("ExpandDims", {x, Int(x, -1)}); }
Expr OfSoftmax(Expr softmax, Expr dy) { return (dy - RowSums(dy * softmax)) * softmax; }

// The second output is the first's derivative, so a gradient of it is of second order.
Expr OfLogits(const Site& s) {
  const Expr gradient = AsColumn(s.dy(0)) * s.y(1);
  return s.has_dy(1) ? gradient + OfSoftmax(Op("Softmax", {s.x()}), s.dy(1)) : gradient;
}

Exprs CrossEntropy(const Site& s) {
  Expr of_labels = -AsColumn(s.dy(0)) * Op("LogSoftmax", {s.x()});
  if (s.has_dy(1)) of_labels = of_labels - s.dy(1);
  return {SumTo(OfLogits(s), s.x(0)), SumTo(of_labels, s.x(1))};
}

Exprs SpreadBias(const Site& s) {
  return {s.Like("BiasAdd", {Zeros(s.x(), s.x().dtype()), s.dy()})};
}

// The three ops are linear in each tensor, and each one's gradients are the other two.
void AddConvolution(Rules& rules, const char* forward, const char* of_input,
                    const char* of_filter) {
  rules.Add(forward, [=](const Site& s) {
    return Exprs{s.Like(of_input, {ShapeOf(s.x(0)), s.x(1), s.dy()}),
                 s.Like(of_filter, {s.x(0), ShapeOf(s.x(1)), s.dy()})};
  });
  rules.Add(of_input, [=](const Site& s) {
    return Exprs{{},
                 s.Like(of_filter, {s.dy(), ShapeOf(s.x(1)), s.x(2)}),
                 s.Like(forward, {s.dy(), s.x(1)})};
  });
  rules.Add(of_filter, [=](const Site& s) {
    return Exprs{
        s.Like(of_input, {ShapeOf(s.x(0)), s.dy(), s.x(2)}), {}, s.Like(forward, {s.x(0), s.dy()})};
  });
}

void AddPooling(Rules& rules, const std::string& suffix) {
  const std::string max = "MaxPool" + suffix;
  const std::string mean = "AvgPool" + suffix;
  rules.Add(max,
            [=](const Site& s) { return Exprs{s.Like(max + "Grad", {s.x(), s.y(), s.dy()})}; });
  rules.Add(max + "Grad", [=](const Site& s) {
    return Exprs{{}, {}, s.Like(max + "GradGrad", {s.x(0), s.x(1), s.dy()})};
  });
  rules.Add(mean,
            [=](const Site& s) { return Exprs{s.Like(mean + "Grad", {ShapeOf(s.x()), s.dy()})}; });
  rules.Add(mean + "Grad", [=](const Site& s) { return Exprs{{}, s.Like(mean, {s.dy()})}; });
}

// As in TensorFlow, the batch's statistics count as constants where they are used further.
Rule BatchNorm(const char* fused) {
  return [fused](const Site& s) {
    const bool is_training = s.attrs().Bool("is_training");
    Exprs inputs = {s.dy(), s.x(0), s.x(1)};
    for (const int i : {3, 4}) inputs.push_back(is_training ? s.y(i) : s.x(i));
    if (s.node().num_outputs() > 5) inputs.push_back(s.y(5));
    const Outputs gradients = s.builder().Add(fused, inputs, s.attrs());
    return Exprs{gradients[0], gradients[1], gradients[2]};
  };
}

Rule Resize(const char* fused) {
  return [fused](const Site& s) { return Exprs{s.Like(fused, {s.dy(), s.x()})}; };
}

Exprs ResizeNearest(const Site& s) {
  const Expr size = Op("Gather", {ShapeOf(s.x()), Ints(s.x(), {1, 2})});
  return {s.Like("ResizeNearestNeighborGrad", {s.dy(), size})};
}

}  // namespace

void AddNetworkRules(Rules& rules) {
  rules.Add("BiasAdd",
            [](const Site& s) { return Exprs{s.dy(), s.Like("BiasAddGrad", {s.dy()})}; });
  rules.Add("BiasAddGrad", SpreadBias);
  rules.Add("Softmax", [](const Site& s) { return Exprs{OfSoftmax(s.y(), s.dy())}; });
  rules.Add("LogSoftmax",
            [](const Site& s) { return Exprs{s.dy() - RowSums(s.dy()) * Op("Exp", {s.y()})}; });
  rules.Add("SoftmaxCrossEntropyWithLogits", CrossEntropy);
  rules.Add("SparseSoftmaxCrossEntropyWithLogits",
            [](const Site& s) { return Exprs{OfLogits(s)}; });

  AddConvolution(rules, "Conv2D", "Conv2DBackpropInput", "Conv2DBackpropFilter");
  AddConvolution(rules, "Conv3D", "Conv3DBackpropInputV2", "Conv3DBackpropFilterV2");
  AddConvolution(rules, "DepthwiseConv2dNative", "DepthwiseConv2dNativeBackpropInput",
                 "DepthwiseConv2dNativeBackpropFilter");
  AddPooling(rules, "");
  AddPooling(rules, "3D");
  rules.Add("MaxPoolV2", [](const Site& s) {
    return Exprs{s.Like("MaxPoolGradV2", {s.x(), s.y(), s.dy(), s.x(1), s.x(2)})};
  });

  rules.Add("FusedBatchNorm", BatchNorm("FusedBatchNormGrad"));
  rules.Add("FusedBatchNormV2", BatchNorm("FusedBatchNormGradV2"));
  rules.Add("FusedBatchNormV3", BatchNorm("FusedBatchNormGradV3"));
  rules.Add("LRN", [](const Site& s) { return Exprs{s.Like("LRNGrad", {s.dy(), s.x(), s.y()})}; });
  rules.Add("ResizeBilinear", Resize("ResizeBilinearGrad"));
  rules.Add("ResizeBicubic", Resize("ResizeBicubicGrad"));
  rules.Add("ResizeNearestNeighbor", ResizeNearest);
}

}  // namespace partita::autodiff
