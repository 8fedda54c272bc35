// The function's shapes are inferred for a prime number of rows. An axis whose size is a multiple
// of that prime is then the batch axis, and an integer that is a multiple of it is a count of rows.
// Each node must leave every value with at most one such axis, and must preserve that axis of its
// inputs. Two primes must agree, in case one of the model's own sizes is a multiple of one.
//
// The rules here look at op names as well as at traits. An op that has no rule fails the proof.

#include "server/compiler/row_independence.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "graph/ir/node_errors.h"
#include "kernels/framework/op_role.h"
#include "kernels/ops/linalg/einsum.h"
#include "server/compiler/passes/passes.h"

namespace partita {
namespace {

using Names = std::set<std::string_view>;

// When an op keeps the rows apart, given that its output has a batch axis of the same size.
enum class Rule : uint8_t {
  kUnknown,
  // Always, since it could mix rows only by changing that size.
  kKeepsApart,
  // Only if the batch axis is the first axis, or only if it is not the last.
  kFirstAxis,
  kNotLastAxis,
  // Only if the batch axis is not among the axes that its second input names.
  kNotNamedAxis,
};

Rule RuleOf(const Node& node) {
  static const Names kApart = {"All",
                               "Any",
                               "ArgMax",
                               "ArgMin",
                               "AsString",
                               "Bucketize",
                               "Concat",
                               "ConcatV2",
                               "Complex",
                               "Imag",
                               "Real",
                               "EuclideanNorm",
                               "MirrorPad",
                               "OneHot",
                               "OnesLike",
                               "Pack",
                               "PadV2",
                               "CheckNumerics",
                               "Prod",
                               "Slice",
                               "Split",
                               "SplitV",
                               "Unpack",
                               "StringToNumber",
                               "ZerosLike",
                               "StringJoin",
                               "StringLower",
                               "StringUpper",
                               "StringLength",
                               "StringStrip",
                               "StaticRegexReplace",
                               "StringToHashBucketFast",
                               "StringToHashBucketStrong"};
  static const Names kImages = {"AvgPool",       "AvgPool3D",  "MaxPool",
                                "MaxPool3D",     "MaxPoolV2",  "DepthToSpace",
                                "SpaceToDepth",  "LRN",        "ResizeBilinear",
                                "ResizeBicubic", "ResizeArea", "ResizeNearestNeighbor"};
  static const Names kAlongLast = {"Softmax", "LogSoftmax", "TopKV2"};
  static const Names kAlongNamed = {"Cumsum", "Cumprod", "ReverseV2"};
  const std::string& name = node.def().name;
  switch (node.def().role) {
    case OpRole::kClip:
    case OpRole::kBiasAdd:
    case OpRole::kAddN:
    case OpRole::kSelect:
    case OpRole::kSum:
    case OpRole::kMean:
    case OpRole::kReduceMax:
    case OpRole::kReduceMin:
    case OpRole::kTranspose:
    case OpRole::kBroadcast:
    case OpRole::kTile:
    case OpRole::kFill:
    case OpRole::kPadWithZeros:
    case OpRole::kMatMul:
    case OpRole::kGatherFromVariable:
      return Rule::kKeepsApart;
    case OpRole::kConvolution:
    case OpRole::kConvolutionInputGradient:
      return Rule::kFirstAxis;
    default:
      break;
  }
  if (node.Is(kElementwise) || kApart.contains(name)) return Rule::kKeepsApart;
  if (kImages.contains(name)) return Rule::kFirstAxis;
  if (kAlongLast.contains(name)) return Rule::kNotLastAxis;
  return kAlongNamed.contains(name) ? Rule::kNotNamedAxis : Rule::kUnknown;
}

class RowChecker final : public FoldObserver {
 public:
  explicit RowChecker(int64_t prime) : prime_(prime) {}

  const absl::Status& status() const { return status_; }

  void OnNode(const Node& node, std::span<const ValueFacts> inputs,
              std::span<const ValueFacts> outputs) override {
    if (!status_.ok()) return;
    if (const char* fault = FindFault({node, inputs, outputs}))
      status_ = WithNodeContext(FailedPrecondition(fault), node);
  }

  // A count of rows must not leave a function, since its caller may lose track of it.
  void OnResults(std::span<const ValueFacts> results) override {
    results_.assign(results.begin(), results.end());
    if (AnyOf(results, &RowChecker::CountsRows))
      status_.Update(FailedPrecondition("a result depends on the number of rows"));
  }

  // The entry's results are the last to be seen.
  bool HaveAllResultsRowsFirst() const {
    return std::ranges::all_of(results_, [&](const ValueFacts& result) {
      return AxisOf(result) == 0 && result.tensor.dim(0) == prime_;
    });
  }

 private:
  static constexpr int kNone = -1;

  struct Seen {
    const Node& node;
    std::span<const ValueFacts> inputs;
    std::span<const ValueFacts> outputs;
  };

  bool IsMultiple(int64_t size) const { return size != 0 && size % prime_ == 0; }
  int64_t CountMultiples(const Dims& sizes) const {
    return std::ranges::count_if(sizes, [&](int64_t size) { return IsMultiple(size); });
  }

  int AxisOf(const ValueFacts& value) const {
    for (int axis = 0; value.tensor.valid() && axis < value.tensor.rank(); ++axis) {
      if (IsMultiple(value.tensor.dim(axis))) return axis;
    }
    return kNone;
  }
  int64_t RowsOf(const ValueFacts& value) const {
    return HasRows(value) ? value.tensor.dim(AxisOf(value)) : 0;
  }

  bool HasRows(const ValueFacts& value) const { return AxisOf(value) != kNone; }
  bool CountsRows(const ValueFacts& value) const {
    const Tensor& tensor = value.tensor;
    return tensor.has_data() && kIndexTypes.contains(tensor.dtype()) && tensor.rank() <= 1 &&
           tensor.size() <= Shape::kMaxRank && CountMultiples(Integers(tensor)) > 0;
  }
  bool IsUnclear(const ValueFacts& value) const {
    const Tensor& tensor = value.tensor;
    return !tensor.valid() || CountMultiples(tensor.shape().dims()) > 1 ||
           IsMultiple(RowsOf(value) / prime_) || (tensor.dtype() == DType::kVariant && !value.list);
  }
  bool AnyOf(std::span<const ValueFacts> values,
             bool (RowChecker::*test)(const ValueFacts&) const) const {
    return std::ranges::any_of(values, std::bind_front(test, this));
  }

  // Returns why the node breaks the proof, or null if it does not.
  const char* FindFault(const Seen& seen) const {
    const auto& [node, inputs, outputs] = seen;
    if (node.Is(kRandom)) return "it draws random numbers";
    const bool is_harmless =
        node.Is(kReadsResource) || node.def().RunsFunctions() || node.def().name == "Assert";
    if (node.Is(kStateful) && !is_harmless) return "it has state or an effect";
    if (AnyOf(outputs, &RowChecker::IsUnclear)) return "its shapes are not known, or mix the rows";
    if (node.Is(kReadsOnlyShapes))
      return outputs[0].tensor.has_data() || HasRows(outputs[0]) ? nullptr : "it counts too many";
    if (!UsesCountsAsSizes(seen)) return "it depends on the number of rows";
    if (node.def().RunsFunctions()) {
      // If the outputs' shapes are known, the node's functions have been checked.
      const bool is_unseen = outputs.empty() && AnyOf(inputs, &RowChecker::HasRows);
      if (node.Is(kCall) || is_unseen) return "its functions cannot be followed";
      return !node.Is(kWhile) && HasRows(inputs[0]) ? "it branches on the rows" : nullptr;
    }
    if (IsListOp(node))
      return node.Is(OpRole::kListFromTensor) && AxisOf(inputs[0]) == 0 ? "it lists the rows"
                                                                        : nullptr;
    const auto is_list = [](const ValueFacts& value) { return value.list.has_value(); };
    if (std::ranges::any_of(inputs, is_list)) return "it is not known what it does to a list";
    if (AnyOf(inputs, &RowChecker::HasRows))
      return KeepsRowsApart(seen) ? nullptr : "it may mix the rows";
    if (AnyOf(inputs, &RowChecker::CountsRows)) return nullptr;
    const bool is_confusing = AnyOf(outputs, &RowChecker::HasRows);
    return is_confusing ? "a size of its own could be taken for the rows" : nullptr;
  }

  // A count of rows may be moved about, multiplied, and used as a size.
  bool UsesCountsAsSizes(const Seen& seen) const {
    const auto& [node, inputs, outputs] = seen;
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (CountsRows(inputs[i]) && !TakesSizes(node, i) && !KeepsCount(seen, i)) return false;
    }
    return true;
  }

  static bool TakesSizes(const Node& node, size_t input) {
    const std::string& name = node.operation->inputs[input].arg->name;
    if (IsListOp(node)) return name == "element_shape";
    if (node.def().name == "Slice") return name == "size";
    if (node.Is(OpRole::kFill) || node.Is(OpRole::kConvolutionInputGradient)) return input == 0;
    return input == 1 &&
           (node.Is(kReshapesInput) || node.Is(OpRole::kBroadcast) || node.Is(OpRole::kTile));
  }

  // Whether the outputs are again sizes, in which a count can be recognised.
  static bool KeepsCount(const Seen& seen, size_t input) {
    const auto& [node, inputs, outputs] = seen;
    const auto is_sizes = [](const ValueFacts& value) {
      return value.tensor.has_data() && kIndexTypes.contains(value.tensor.dtype()) &&
             value.tensor.rank() <= 1 && value.tensor.size() <= Shape::kMaxRank;
    };
    if (!std::ranges::all_of(outputs, is_sizes) || !std::ranges::all_of(inputs, is_sizes) ||
        node.operation->inputs[input].arg->is_host)
      return false;
    if (node.Is(OpRole::kMove) || node.Is(kReshapesInput) || node.Is(OpRole::kCast)) return true;
    if (node.Is(kGathers)) return input == 0;
    if (!node.Is(OpRole::kMultiply) && node.def().name != "Prod") return false;
    // A product that overflowed would no longer be a multiple.
    double bound = 1;
    for (const ValueFacts& factor : inputs.first(node.Is(OpRole::kMultiply) ? 2 : 1)) {
      for (const int64_t size : Integers(factor.tensor))
        bound *= std::max(1.0, std::fabs(static_cast<double>(size)));
    }
    return bound <= std::numeric_limits<int32_t>::max();
  }

  // The rows must keep their place in memory.
  bool ReshapeKeepsRows(const Seen& seen) const {
    const auto& [node, inputs, outputs] = seen;
    // With no axes named, it would also drop a single row's.
    if (node.attrs().Has("squeeze_dims") && node.attrs().Ints("squeeze_dims").empty()) return false;
    return HasRows(inputs[0]) && HasRows(outputs[0]) &&
           inputs[0].tensor.shape().Product(0, AxisOf(inputs[0])) ==
               outputs[0].tensor.shape().Product(0, AxisOf(outputs[0]));
  }

  bool EinsumKeepsRows(const Seen& seen) const {
    std::vector<const Tensor*> operands;
    for (const ValueFacts& input : seen.inputs) operands.push_back(&input.tensor);
    const auto einsum = EinsumGeometry::Of(OpContext(*seen.node.operation, operands));
    return einsum.ok() && CountMultiples(einsum->sizes) == 1;
  }

  bool NamesRowAxis(const ValueFacts& axes, const ValueFacts& value) const {
    const int axis = AxisOf(value);
    if (!axes.tensor.has_data()) return true;
    return axis != kNone && std::ranges::any_of(Integers(axes.tensor), [&](int64_t named) {
             return named == axis || named == axis - value.tensor.rank();
           });
  }

  bool KeepsRowsApart(const Seen& seen) const {
    const auto& [node, inputs, outputs] = seen;
    if (node.Is(kReshapesInput)) return ReshapeKeepsRows(seen);
    if (outputs.empty() || !HasRows(outputs[0])) return false;
    // Its other outputs are the statistics that it was given as inputs.
    if (node.Is(OpRole::kBatchNorm))
      return !node.attrs().Bool("is_training") && !AnyOf(inputs.subspan(1), &RowChecker::HasRows);
    const int64_t rows = RowsOf(outputs[0]);
    const auto has_others = [&](const ValueFacts& value) { return RowsOf(value) != rows; };
    if (std::ranges::any_of(outputs, has_others)) return false;
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (HasRows(inputs[i]) && (has_others(inputs[i]) || node.operation->inputs[i].arg->is_host))
        return false;
    }
    if (node.Is(OpRole::kEinsum)) return EinsumKeepsRows(seen);
    if (node.Is(kGathers))
      return inputs.size() == 2 ? AxisOf(inputs[0]) != 0 : !NamesRowAxis(inputs[2], inputs[0]);
    if (node.def().name == "StridedSlice") {
      return inputs[3].tensor.has_data() &&
             std::ranges::all_of(Integers(inputs[3].tensor), [](int64_t step) { return step > 0; });
    }
    switch (RuleOf(node)) {
      case Rule::kKeepsApart:
        return true;
      case Rule::kFirstAxis:
        // The second input is a filter or a size.
        return AxisOf(outputs[0]) == 0 && (inputs.size() == 1 || !HasRows(inputs[1])) &&
               std::ranges::all_of(inputs,
                                   [&](const ValueFacts& input) { return AxisOf(input) <= 0; });
      case Rule::kNotLastAxis:
        return HasRows(inputs[0]) && AxisOf(inputs[0]) != inputs[0].tensor.rank() - 1;
      case Rule::kNotNamedAxis:
        return !NamesRowAxis(inputs[1], inputs[0]);
      case Rule::kUnknown:
        break;
    }
    return false;
  }

  const int64_t prime_;
  absl::Status status_;
  std::vector<ValueFacts> results_;
};

absl::Status CheckWith(int64_t prime, const CompiledFunction& compiled,
                       std::span<const Tensor> args, const KnownVariables& variables,
                       const Target& target) {
  std::vector<ValueFacts> facts;
  for (const Tensor& arg : args) {
    if (arg.rank() == 0) return FailedPrecondition("an input is a scalar");
    Dims dims = arg.shape().dims();
    if (std::any_of(dims.begin() + 1, dims.end(), [&](int64_t size) { return size % prime == 0; }))
      return FailedPrecondition(
          "an input is empty, or has a size that could be taken for the rows");
    dims[0] = prime;
    ASSIGN_OR_RETURN(const Shape shape, Shape::Create(dims));
    facts.push_back({.tensor = Tensor::MetadataOnly(arg.dtype(), shape)});
  }
  RowChecker checker(prime);
  SpecializeFunctions(compiled.module, facts, variables, target.default_device(), &checker);
  RETURN_IF_ERROR(checker.status());
  if (checker.HaveAllResultsRowsFirst()) return absl::OkStatus();
  return FailedPrecondition("an output does not have the rows along its first axis");
}

}  // namespace

absl::Status CheckRowIndependence(const CompiledFunction& compiled, std::span<const Tensor> args,
                                  const VariableAssumptions& variables, const Target& target) {
  const KnownVariables known(compiled.access_set, variables);
  absl::Status fault;
  int passes = 0;
  for (const int64_t prime : {1031, 1033, 1039}) {
    const absl::Status status = CheckWith(prime, compiled, args, known, target);
    if (status.ok() && ++passes == 2) return status;
    if (!status.ok() && !fault.ok()) break;
    fault.Update(status);
  }
  return fault;
}

}  // namespace partita
