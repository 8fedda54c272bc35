#include "tests/gpu/cases.h"

#include "absl/strings/str_cat.h"
#include "kernels/framework/op_role.h"
#include "kernels/gpu/all_kernels.h"
#include "kernels/gpu/formulas.h"
#include "kernels/ops/all_ops.h"
#include "tests/support/run_op.h"

namespace partita::testing {
namespace {

using enum DType;
using Ints = std::vector<int64_t>;

Tensor Vector(const std::vector<int>& values) {
  return Tensor::Of<int>({std::ssize(values)}, std::span<const int>(values));
}
Tensor SizesOf(const Tensor& tensor) { return RunOp("Shape", {tensor}).value()[0]; }
Tensor Positive(const Tensor& tensor) { return RunOp("Exp", {tensor}).value()[0]; }
AttrValue Text(const char* text) { return std::string(text); }

// Integers have more than 1,024 elements, or they would stay on the host.
class Cases {
 public:
  std::vector<Case> Finish() {
    AddElementwise();
    AddMoves();
    AddReductions();
    AddIndexing();
    AddProducts();
    AddConvolutions();
    AddPools();
    AddBatchNorm();
    AddRandom();
    AddVariables();
    AddFused();
    return std::move(cases_);
  }

 private:
  Tensor Any(const Shape& shape, DType dtype = kFloat32, int limit = 5) {
    return Sample(shape, dtype, ++seed_, limit);
  }

  void Add(std::string_view op, Tensors inputs, const Attrs& attrs = {}, int variables = 0) {
    std::string name(op);
    for (const Tensor& input : inputs) absl::StrAppend(&name, " ", input.dtype(), input.shape());
    const auto body = [op, attrs](GraphBuilder& builder, const Exprs& args) {
      Exprs outputs = builder.Add(op, args, attrs).all();
      // The other outputs are reserved for the device's own use.
      if (op.starts_with("FusedBatchNorm")) outputs.resize(3);
      return outputs;
    };
    cases_.push_back({name + attrs.ToString(), std::move(inputs), body, variables});
  }

  void AddFormula(std::string_view op, DType dtype) {
    const OpDef& def = AllOps().Get(op);
    Tensors inputs;
    while (inputs.size() < def.inputs.size()) inputs.push_back(Any({37, 31}, dtype));
    if (def.role == OpRole::kSelect) inputs[0] = Any({37, 31}, kBool, 2);
    if (def.role == OpRole::kBiasAdd) inputs[1] = Any({31}, dtype);
    Add(op, inputs, def.role == OpRole::kCast ? MakeAttrs("DstT", kFloat64) : Attrs());
  }

  void AddElementwise() {
    for (const gpu::Formula& formula : gpu::Formulas()) {
      const DType usual = formula.dtypes.contains(kFloat32) ? kFloat32 : kBool;
      for (const std::string_view op : formula.ops) AddFormula(op, usual);
      if (usual == kFloat32)
        AddFormula(formula.ops[0], formula.dtypes.contains(kInt32) ? kInt32 : kFloat64);
    }
    Add("Sub", {Any({5, 1, 7, 1}), Any({3, 1, 11})});
    Add("Mul", {Any({}), Any({2049})});
    Add("Select", {Any({6}, kBool, 2), Any({6, 5}), Any({6, 5})});
    Add("BiasAdd", {Any({2, 3, 4, 5}), Any({3})}, MakeAttrs("data_format", Text("NCHW")));
    Add("Cast", {Any({2000})}, MakeAttrs("DstT", kInt32));
    Add("AddN", {Any({70}), Any({70}), Any({70})});
    Add("AccumulateNV2", {Any({70}), Any({70})}, MakeAttrs("shape", PartialShape()));
  }

  void AddMoves() {
    for (const DType dtype : {kFloat32, kFloat16, kUInt8, kComplex128}) {
      Add("Transpose", {Any({3, 45, 70}, dtype), Vector({0, 2, 1})});
      Add("ConcatV2", {Any({40, 3, 9}, dtype), Any({40, 5, 9}, dtype), Tensor::Scalar(1)});
    }
    const Tensor x = Any({4, 6, 10});
    const Tensor paddings = Tensor::Of<int>({3, 2}, {1, 0, 2, 3, 0, 1});
    const Tensors slice = {Vector({3, 1, 0}), Vector({0, 6, 9}), Vector({-1, 2, 3})};
    Add("Transpose", {x, Vector({1, 0, 2})});
    Add("BroadcastTo", {Any({6, 1}), SizesOf(x)});
    Add("ReverseV2", {x, Vector({0, 2})});
    Add("Tile", {x, Vector({2, 1, 3})});
    Add("Slice", {x, Vector({1, 2, 3}), Vector({2, -1, 4})});
    Add("StridedSlice", {x, slice[0], slice[1], slice[2]});
    Add("StridedSliceGrad", {SizesOf(x), slice[0], slice[1], slice[2], Any({3, 3, 3})});
    Add("Pad", {x, paddings});
    Add("PadV2", {x, paddings, Any({})});
    Add("Pack", {x, Any(x.shape())}, MakeAttrs("axis", int64_t{2}));
    Add("Concat", {Tensor::Scalar(0), x, Any({0, 6, 10}), Any({1, 6, 10})});
    Add("Unpack", {x}, MakeAttrs("num", int64_t{6}, "axis", int64_t{1}));
    Add("Split", {Tensor::Scalar(2), x}, MakeAttrs("num_split", int64_t{2}));
    Add("SplitV", {x, Vector({1, -1, 3}), Tensor::Scalar(1)}, MakeAttrs("num_split", int64_t{3}));
    Add("Fill", {SizesOf(x), Any({})});
    Add("ZerosLike", {x});
    Add("OnesLike", {x});
  }

  void AddReductions() {
    for (const char* op : {"Sum", "Mean", "Max", "Min"}) {
      for (const std::vector<int>& axes : {std::vector{2}, {0}, {1}, {0, 2}, {0, 1, 2}})
        Add(op, {Any({7, 130, 33}), Vector(axes)});
    }
    Add("Sum", {Any({300'001}, kFloat64), Vector({0})});
    Add("Sum", {Any({70'000, 3}, kInt64), Vector({0})});
    Add("Prod", {Any({50, 6}), Vector({1})});
    Add("Any", {Any({700, 3}, kBool, 2), Vector({1})});
    Add("All", {Any({3, 700}, kBool, 2), Vector({0})});
    Add("BiasAddGrad", {Any({5, 9, 9, 20})});
    Add("L2Loss", {Any({33, 40})});
    for (const Shape& shape : {Shape{9, 3}, Shape{5, 1500}}) {
      Add("Softmax", {Any(shape)});
      Add("LogSoftmax", {Any(shape, kFloat64)});
      Add("SoftmaxCrossEntropyWithLogits", {Any(shape), Any(shape)});
      Add("SparseSoftmaxCrossEntropyWithLogits", {Any(shape), Any({shape[0]}, kInt64, 3)});
    }
  }

  void AddIndexing() {
    Add("Gather", {Any({5, 300}), Any({4, 3}, kInt32)});
    Add("GatherV2", {Any({3, 4, 5, 6}), Any({3, 7}, kInt64), Tensor::Scalar(2)},
        MakeAttrs("batch_dims", int64_t{1}));
    Add("UnsortedSegmentSum", {Any({40, 9}), Any({40}, kInt32), Tensor::Scalar(7)});
    Add("SegmentSumV2", {Any({4, 9}), Vector({0, 0, 2, 2}), Tensor::Scalar(4)});
    Add("ResourceGather", {Any({5, 300}), Any({9}, kInt32)}, MakeAttrs("dtype", kFloat32), 1);
    for (const char* op :
         {"ResourceScatterUpdate", "ResourceScatterAdd", "ResourceScatterSub", "ResourceScatterMul",
          "ResourceScatterDiv", "ResourceScatterMin", "ResourceScatterMax"})
      Add(op, {Any({8, 70}), Any({9}, kInt32), Positive(Any({9, 70}))}, {}, 1);
    Add("ResourceScatterAdd", {Any({8, 70}), Any({9}, kInt32), Any({})}, {}, 1);
  }

  void AddProducts() {
    for (const bool a : {false, true}) {
      for (const bool b : {false, true}) {
        Add("MatMul",
            {Any(a ? Shape{70, 33} : Shape{33, 70}), Any(b ? Shape{9, 70} : Shape{70, 9})},
            MakeAttrs("transpose_a", a, "transpose_b", b));
      }
    }
    Add("MatMul", {Any({1, 64}, kFloat64), Any({64, 1}, kFloat64)});
    Add("BatchMatMul", {Any({3, 5, 7}), Any({3, 4, 7})}, MakeAttrs("adj_y", true));
    Add("BatchMatMulV2", {Any({2, 1, 5, 7}), Any({3, 7, 4})});
    Add("BatchMatMulV3", {Any({3, 5, 7}), Any({7, 4})}, MakeAttrs("Tout", kFloat32));
    Add("Einsum", {Any({2, 9, 3, 8}), Any({2, 10, 3, 8})},
        MakeAttrs("equation", Text("aecd,abcd->acbe")));
    Add("Einsum", {Any({2, 9, 12}), Any({12, 3, 4})}, MakeAttrs("equation", Text("abc,cde->abde")));
  }

  // The op, and then its two gradients, which take either sizes or a tensor for them.
  void AddConvolution(const std::array<const char*, 3>& ops, const Shape& image,
                      const Shape& window, const Attrs& attrs, bool takes_sizes = true) {
    const Tensor input = Any(image);
    const Tensor filter = Any(window);
    const Tensor dy = Any(RunOp(ops[0], {input, filter}, attrs).value()[0].shape());
    Add(ops[0], {input, filter}, attrs);
    Add(ops[1], {takes_sizes ? SizesOf(input) : input, filter, dy}, attrs);
    Add(ops[2], {input, takes_sizes ? SizesOf(filter) : filter, dy}, attrs);
  }

  void AddConvolutions() {
    const auto sliding = [](Ints strides, const char* padding, auto... rest) {
      return MakeAttrs("strides", std::move(strides), "padding", Text(padding), std::move(rest)...);
    };
    const std::array plain = {"Conv2D", "Conv2DBackpropInput", "Conv2DBackpropFilter"};
    AddConvolution(plain, {2, 9, 8, 5}, {3, 3, 5, 7}, sliding({1, 1, 1, 1}, "SAME"));
    AddConvolution(plain, {2, 10, 8, 6}, {3, 2, 3, 4}, sliding({1, 2, 3, 1}, "SAME"));
    AddConvolution(plain, {1, 9, 9, 4}, {3, 3, 4, 4},
                   sliding({1, 1, 1, 1}, "EXPLICIT", "dilations", Ints{1, 2, 1, 1},
                           "explicit_paddings", Ints{0, 0, 3, 1, 0, 2, 0, 0}));
    AddConvolution({"Conv2D", "Conv2DBackpropInputV2", "Conv2DBackpropFilterV2"}, {2, 5, 8, 9},
                   {2, 3, 5, 6}, sliding({1, 1, 2, 2}, "SAME", "data_format", Text("NCHW")),
                   /*takes_sizes=*/false);
    AddConvolution({"Conv3D", "Conv3DBackpropInputV2", "Conv3DBackpropFilterV2"}, {2, 5, 6, 7, 3},
                   {2, 3, 2, 3, 4}, sliding({1, 1, 2, 1, 1}, "SAME"));
    AddConvolution({"DepthwiseConv2dNative", "DepthwiseConv2dNativeBackpropInput",
                    "DepthwiseConv2dNativeBackpropFilter"},
                   {2, 8, 8, 6}, {3, 3, 6, 2}, sliding({1, 2, 2, 1}, "SAME"));
    Add("Conv", {Any({2, 11, 4}), Any({3, 4, 5})}, sliding({1, 2, 1}, "VALID"));
  }

  void AddPools() {
    for (const bool is_3d : {false, true}) {
      for (const char* padding : {"SAME", "VALID"}) {
        // The inputs have no zeros, which would tie for the maximum.
        const Shape shape = is_3d ? Shape{2, 5, 8, 7, 3} : Shape{2, 8, 7, 3};
        const Tensor x = RunOp("AddV2", {Any(shape), Any(shape)}).value()[0];
        const Attrs attrs =
            MakeAttrs("ksize", is_3d ? Ints{1, 2, 3, 3, 1} : Ints{1, 3, 3, 1}, "strides",
                      is_3d ? Ints{1, 1, 2, 2, 1} : Ints{1, 2, 2, 1}, "padding", Text(padding));
        const Tensor y = RunOp(is_3d ? "MaxPool3D" : "MaxPool", {x}, attrs).value()[0];
        const Tensor dy = Any(y.shape());
        Add(is_3d ? "MaxPool3D" : "MaxPool", {x}, attrs);
        Add(is_3d ? "AvgPool3D" : "AvgPool", {x}, attrs);
        Add(is_3d ? "MaxPool3DGrad" : "MaxPoolGrad", {x, y, dy}, attrs);
        Add(is_3d ? "AvgPool3DGrad" : "AvgPoolGrad", {SizesOf(x), dy}, attrs);
        if (is_3d) continue;
        Add("MaxPoolV2", {x, Vector({1, 3, 3, 1}), Vector({1, 2, 2, 1})}, attrs);
        Add("MaxPoolGradV2", {x, y, dy, Vector({1, 3, 3, 1}), Vector({1, 2, 2, 1})}, attrs);
      }
    }
  }

  void AddBatchNorm() {
    for (const char* format : {"NHWC", "NCHW"}) {
      for (const bool is_training : {false, true}) {
        const Attrs attrs = MakeAttrs("is_training", is_training, "data_format", Text(format),
                                      "exponential_avg_factor", 0.25F);
        const Tensors inputs = {Any({3, 6, 5, 6}), Any({6}), Any({6}), Any({6}),
                                Positive(Any({6}))};
        for (const char* op : {"FusedBatchNorm", "FusedBatchNormV2", "FusedBatchNormV3"})
          Add(op, inputs, attrs);
        const Tensors kept = RunOp("FusedBatchNormV3", inputs, attrs).value();
        Tensors back = {Any(inputs[0].shape()), inputs[0], inputs[1], kept[3], kept[4]};
        Add("FusedBatchNormGrad", back, attrs);
        Add("FusedBatchNormGradV2", back, attrs);
        back.push_back(kept[5]);
        Add("FusedBatchNormGradV3", back, attrs);
      }
    }
  }

  void AddRandom() {
    const Tensor shape = Vector({3, 701});
    for (const DType dtype : {kFloat32, kFloat64}) {
      const Attrs attrs = MakeAttrs("dtype", dtype, "seed", int64_t{3}, "seed2", int64_t{4});
      for (const char* op : {"RandomUniform", "RandomStandardNormal", "TruncatedNormal"})
        Add(op, {shape}, attrs);
      for (const char* op :
           {"StatelessRandomUniform", "StatelessRandomNormal", "StatelessTruncatedNormal"})
        Add(op, {shape, Vector({5, 6})}, attrs);
      for (const char* op :
           {"StatelessRandomUniformV2", "StatelessRandomNormalV2", "StatelessTruncatedNormalV2"}) {
        Add(op,
            {shape, Tensor::Of<uint64_t>({1}, {7}), Tensor::Of<uint64_t>({2}, {~uint64_t{9}, 1}),
             Tensor::Scalar(1)},
            attrs);
      }
    }
  }

  void AddOptimizer(const OpDef& def) {
    Tensors inputs;
    int variables = 0;
    for (const ArgDef& arg : def.inputs) {
      const bool is_variable = arg.type == kResource;
      variables += is_variable ? 1 : 0;
      if (arg.name == "ms") {
        // The mean square must exceed the squared mean of the gradients.
        inputs.push_back(RunOp("AddV2", {Any({9, 130}), Tensor::Scalar(70.0F)}).value()[0]);
      } else if (is_variable || arg.name == "grad" || arg.name == "delta") {
        inputs.push_back(is_variable ? Positive(Any({9, 130})) : Any({9, 130}));
      } else {
        inputs.push_back(Tensor::Scalar(0.1F + 0.07F * static_cast<float>(inputs.size())));
      }
    }
    Add(def.name, inputs, {}, variables);
    if (std::ranges::count(def.attrs, "use_nesterov", &AttrDef::name) > 0)
      Add(def.name, inputs, MakeAttrs("use_nesterov", true), variables);
  }

  void AddVariables() {
    Add("ReadVariableOp", {Any({30, 7})}, MakeAttrs("dtype", kFloat32), 1);
    for (const char* op : {"AssignVariableOp", "AssignAddVariableOp", "AssignSubVariableOp"})
      Add(op, {Any({30, 70}), Any({30, 70})}, {}, 1);
    for (const auto& [op, kernel] : gpu::GpuKernels::Get().all()) {
      if (op.starts_with("ResourceApply")) AddOptimizer(AllOps().Get(op));
    }
  }

  void AddFused() {
    for (const Shape& shape : {Shape{5, 20}, Shape{3, 1100}}) {
      const auto layer_norm = [](GraphBuilder& builder, const Exprs& args) -> Exprs {
        const auto op = [&](const char* name, const Exprs& inputs) {
          return builder.Add(name, inputs, MakeAttrs("keep_dims", true))[0];
        };
        const Expr last = builder.AddConstant(Vector({1}));
        const Expr centred = op("Sub", {args[0], op("Mean", {args[0], last})});
        const Expr variance = op("Mean", {op("Square", {centred}), last});
        const Expr y = op("Mul", {op("Mul", {centred, op("Rsqrt", {variance})}), args[1]});
        const Expr chances = op("Softmax", {op("Tanh", {y})});
        return {chances, variance, op("Sum", {y, builder.AddConstant(Vector({0}))})};
      };
      cases_.push_back({absl::StrCat("layer norm and softmax ", shape),
                        {Any(shape), Any({shape[1]})},
                        layer_norm});
    }
  }

  std::vector<Case> cases_;
  int seed_ = 0;
};

}  // namespace

std::vector<Case> AllCases() { return Cases().Finish(); }

}  // namespace partita::testing
