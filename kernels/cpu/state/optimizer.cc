// Runs an optimizer's rule over whole variables, or over some of their rows.

#include "kernels/ops/state/optimizer.h"

#include <algorithm>
#include <cstring>

#include "kernels/cpu/simd/convert.h"
#include "kernels/cpu/state/optimizer_rules.h"
#include "kernels/cpu/state/variable.h"
#include "kernels/framework/kernel.h"
#include "kernels/ops/all_ops.h"
#include "kernels/resources/variable.h"
#include "tensor/interrupt.h"

namespace partita {
namespace {

using Variables = absl::InlinedVector<Tensor, UpdateRun::kMostVariables>;
// Room for the scalars in any dtype.
using ScalarBuffer = std::array<Complex128, UpdateRun::kMostScalars>;

// Small enough that all of a rule's operands stay in the first-level cache.
constexpr int64_t kTileBytes = 4096;

enum class Limit : uint8_t { kNone, kPositive, kNonnegative, kNonpositive };

struct ScalarInput {
  int input;
  std::string_view name;
  Limit limit;
  ConvertLoop to_working_type;
};

struct Optimizer {
  OptimizerInputs inputs;
  std::vector<ScalarInput> scalars;
  // The dtype in which the rule computes.
  DType working_type;
  UpdateRule::Function rule;
  bool option = false;
};

absl::Status CheckLimit(const KernelContext& context, const ScalarInput& scalar) {
  if (scalar.limit == Limit::kNone) return absl::OkStatus();
  ASSIGN_OR_RETURN(const Tensor wide,
                   Convert(context.env(), context.input(scalar.input), DType::kFloat64));
  const double value = wide.scalar<double>();
  const auto require = [&](bool holds, std::string_view what) {
    if (holds) return absl::OkStatus();
    return InvalidArgument("'", scalar.name, "' must be ", what, ", but is ", value);
  };
  if (scalar.limit == Limit::kPositive) return require(value > 0, "positive");
  if (scalar.limit == Limit::kNonnegative) return require(value >= 0, "zero or more");
  return require(value <= 0, "zero or less");
}

absl::Status ReadScalars(const Optimizer& optimizer, const KernelContext& context,
                         ScalarBuffer& buffer) {
  auto* next = reinterpret_cast<std::byte*>(buffer.data());
  for (const ScalarInput& scalar : optimizer.scalars) {
    RETURN_IF_ERROR(CheckLimit(context, scalar));
    scalar.to_working_type(context.input(scalar.input).data(), next, 1);
    next += DTypeSize(optimizer.working_type);
  }
  return absl::OkStatus();
}

// The shape that the variable and its slots share.
absl::StatusOr<Shape> CheckVariables(const OptimizerInputs& inputs, const KernelContext& context) {
  const ResourceHandle& first = HandleOf(context, 0);
  Shape shape;
  for (int i = 0; i < inputs.num_variables; ++i) {
    const ResourceHandle& handle = HandleOf(context, i);
    ASSIGN_OR_RETURN(const Tensor variable, DescribeVariable(context.resources(), handle));
    RETURN_IF_ERROR(CheckVariableType(handle, variable, context.input(inputs.gradient).dtype()));
    if (i == 0) shape = variable.shape();
    if (variable.shape() != shape) {
      return InvalidArgument("variable '", first.name, "' has shape ", shape, ", but its slot '",
                             handle.name, "' has shape ", variable.shape());
    }
    for (int earlier = 0; earlier < i; ++earlier) {
      if (handle.target != nullptr && HandleOf(context, earlier).target == handle.target) {
        return InvalidArgument("variable '", handle.name, "' is given twice");
      }
    }
  }
  return shape;
}

absl::Status CheckGradient(const Tensor& gradient, const Dims& wanted) {
  if (gradient.shape().dims() == wanted) return absl::OkStatus();
  return InvalidArgument("the gradient must have shape ", DimsToString(wanted), ", but has shape ",
                         gradient.shape());
}

// The rule with its scalars and its gradient, ready to run on any range.
class BoundUpdateRule {
 public:
  static absl::StatusOr<BoundUpdateRule> Create(const Optimizer& optimizer,
                                                const KernelContext& context) {
    BoundUpdateRule update(optimizer);
    RETURN_IF_ERROR(ReadScalars(optimizer, context, update.scalars_));
    ASSIGN_OR_RETURN(
        update.gradient_,
        Convert(context.env(), context.input(optimizer.inputs.gradient), optimizer.working_type));
    return update;
  }

  // The positions are those of elements in the values and in the gradient.
  void Run(Variables& values, int64_t first, int64_t first_in_gradient, int64_t count) const {
    UpdateRun run{.scalars = scalars_.data(),
                  .gradient = gradient_.data() + first_in_gradient * width_,
                  .count = count,
                  .option = optimizer_.option};
    for (size_t i = 0; i < values.size(); ++i) {
      run.variables[i] = values[i].mutable_data() + first * width_;
    }
    optimizer_.rule(run);
  }

  // Updates values that have the gradient's size. Each that has a valid source starts as a copy of
  // it.
  void RunOnAll(const KernelContext& context, const Variables& sources, Variables& values) const {
    const int64_t tile = kTileBytes / width_;
    context.ParallelFor(gradient_.size(), 4 * std::ssize(values), [&](int64_t begin, int64_t end) {
      for (int64_t first = begin; first < end; first += tile) {
        const int64_t count = std::min(tile, end - first);
        for (size_t i = 0; i < sources.size(); ++i) {
          if (!sources[i].valid()) continue;
          std::memcpy(values[i].mutable_data() + first * width_, sources[i].data() + first * width_,
                      count * width_);
        }
        Run(values, first, first, count);
      }
    });
  }

 private:
  explicit BoundUpdateRule(const Optimizer& optimizer)
      : optimizer_(optimizer), width_(static_cast<int64_t>(DTypeSize(optimizer.working_type))) {}

  const Optimizer& optimizer_;
  int64_t width_;
  ScalarBuffer scalars_;
  Tensor gradient_;
};

absl::Status ApplyDense(const Optimizer& optimizer, KernelContext& context) {
  const Tensor& gradient = context.input(optimizer.inputs.gradient);
  ASSIGN_OR_RETURN(const Shape shape, CheckVariables(optimizer.inputs, context));
  RETURN_IF_ERROR(CheckGradient(gradient, shape.dims()));
  ASSIGN_OR_RETURN(const BoundUpdateRule update, BoundUpdateRule::Create(optimizer, context));

  const int count = optimizer.inputs.num_variables;
  Variables sources(count);
  Variables values(count);
  for (int i = 0; i < count; ++i) {
    ASSIGN_OR_RETURN(Tensor old, TakeVariable(context.resources(), HandleOf(context, i)));
    const bool is_writable = old.IsUnique() || old.dtype() != optimizer.working_type;
    ASSIGN_OR_RETURN(values[i], Convert(context.env(), old, optimizer.working_type));
    // The value is put back at once, since a later input may be another handle to the same
    // variable.
    RETURN_IF_ERROR(AssignVariable(context.resources(), HandleOf(context, i), std::move(old)));
    if (is_writable) continue;
    sources[i] = std::move(values[i]);
    ASSIGN_OR_RETURN(values[i], context.Allocate(optimizer.working_type, shape));
  }
  update.RunOnAll(context, sources, values);
  for (int i = 0; i < count; ++i) {
    ASSIGN_OR_RETURN(Tensor result, Convert(context.env(), values[i], gradient.dtype()));
    RETURN_IF_ERROR(AssignVariable(context.resources(), HandleOf(context, i), std::move(result)));
  }
  return absl::OkStatus();
}

// A row that is listed several times takes a step for each, in order.
absl::Status ApplySparse(const Optimizer& optimizer, KernelContext& context) {
  const Tensor& gradient = context.input(optimizer.inputs.gradient);
  ASSIGN_OR_RETURN(const Shape shape, CheckVariables(optimizer.inputs, context));
  ASSIGN_OR_RETURN(const std::vector<int64_t> rows,
                   RowsOf(context, context.input(optimizer.inputs.indices()), shape));
  const Shape row_shape = shape.From(1);
  RETURN_IF_ERROR(CheckGradient(gradient, Join(Dims{std::ssize(rows)}, row_shape.dims())));
  ASSIGN_OR_RETURN(const BoundUpdateRule update, BoundUpdateRule::Create(optimizer, context));

  const DistinctRows distinct(rows);
  const int64_t row_size = row_shape.num_elements();
  const int count = optimizer.inputs.num_variables;
  Variables values(count);
  for (int i = 0; i < count; ++i) {
    ASSIGN_OR_RETURN(Tensor stored,
                     context.Allocate(gradient.dtype(), {std::ssize(distinct.rows), row_size}));
    RETURN_IF_ERROR(InterruptibleReadRows(context, HandleOf(context, i), distinct.rows, stored));
    ASSIGN_OR_RETURN(values[i], Convert(context.env(), stored, optimizer.working_type));
  }
  if (distinct.rows.size() == rows.size()) {
    update.RunOnAll(context, {}, values);
  } else {
    for (int64_t i = 0; i < std::ssize(rows); ++i) {
      PollInterrupt(4 * count * row_size);
      update.Run(values, distinct.places[i] * row_size, i * row_size, row_size);
    }
  }
  for (int i = 0; i < count; ++i) {
    ASSIGN_OR_RETURN(const Tensor result, Convert(context.env(), values[i], gradient.dtype()));
    RETURN_IF_ERROR(
        WriteVariableRows(context.resources(), HandleOf(context, i), distinct.rows, result));
  }
  return absl::OkStatus();
}

// TensorFlow checks the range of the scalars of these ops alone.
Limit LimitOf(const OpContext& op, std::string_view scalar, bool option) {
  if (!op.name().ends_with("ProximalAdagrad") &&
      !op.name().starts_with("ResourceSparseApplyFtrl")) {
    return Limit::kNone;
  }
  if (scalar == "lr" && !option) return Limit::kPositive;
  return scalar == "lr_power" ? Limit::kNonpositive : Limit::kNonnegative;
}

absl::StatusOr<Kernel> MakeOptimizer(const UpdateRule& rule, const OpContext& op) {
  Optimizer optimizer{
      .inputs = OptimizerInputs(op), .working_type = DType::kFloat32, .rule = rule.for_float32};
  const DType dtype = op.dtype(optimizer.inputs.gradient);
  if (dtype == DType::kFloat64) {
    optimizer.working_type = dtype;
    optimizer.rule = rule.for_float64;
  } else if (kComplexTypes.contains(dtype)) {
    optimizer.working_type = DType::kComplex128;
    optimizer.rule = rule.for_complex128;
  }
  for (const char* option : {"use_nesterov", "update_slots", "multiply_linear_by_lr"}) {
    if (op.attrs().Has(option)) optimizer.option = op.attrs().Bool(option);
  }
  for (const int input : optimizer.inputs.scalars) {
    ASSIGN_OR_RETURN(const ConvertLoop convert,
                     FindConvertLoop(op.dtype(input), optimizer.working_type));
    const std::string& name = op.input_name(input);
    optimizer.scalars.push_back({input, name, LimitOf(op, name, optimizer.option), convert});
  }
  const auto apply = optimizer.inputs.is_sparse ? ApplySparse : ApplyDense;
  return MakeKernel(apply, std::move(optimizer));
}

}  // namespace

void AddOptimizerKernels(KernelRegistry& kernels) {
  for (const UpdateRule& rule : UpdateRules()) {
    const KernelFactory factory = [&rule](const OpContext& op) { return MakeOptimizer(rule, op); };
    kernels.Add(absl::StrCat("ResourceApply", rule.name), factory);
    const std::string sparse = absl::StrCat("ResourceSparseApply", rule.name);
    if (AllOps().Find(sparse) != nullptr) kernels.Add(sparse, factory);
  }
}

}  // namespace partita
