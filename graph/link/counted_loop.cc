#include "graph/link/counted_loop.h"

#include "graph/ir/formula.h"

namespace partita {
namespace {

using namespace formula;  // NOLINT(google-build-using-namespace)

// The first loop-carried values. They are int64, so that the counter cannot wrap.
enum Bound : uint8_t { kCounter, kLimit, kStep, kNumBounds };

Exprs StartFunction(GraphBuilder& builder, DType bound_type, const std::vector<DType>& types,
                    const Origin& origin) {
  builder.SetOrigin(origin, "");
  std::vector<DType> all(kNumBounds, bound_type);
  all.insert(all.end(), types.begin(), types.end());
  return builder.AddArguments(all);
}

// Positive while there is more to do, and negative if the step leads away from the limit.
Expr Progress(const Exprs& args) {
  return (args[kLimit] - args[kCounter]) * Op("Sign", {args[kStep]});
}

absl::StatusOr<Graph> Condition(const std::vector<DType>& types, const Origin& origin) {
  GraphBuilder builder;
  const Expr progress = Progress(StartFunction(builder, DType::kInt64, types, origin));
  return builder.Finish(Exprs{Op("Greater", {progress, Scalar(progress, 0)})});
}

absl::StatusOr<Graph> Step(int body, const std::vector<DType>& types, const Origin& origin) {
  GraphBuilder builder;
  const Exprs args = StartFunction(builder, DType::kInt64, types, origin);
  Exprs inputs = {Cast(args[kCounter], DType::kInt32)};
  inputs.insert(inputs.end(), args.begin() + kNumBounds, args.end());
  Exprs results = builder.AddCaller("StatefulPartitionedCall", inputs, {body}, types).all();
  results.insert(results.begin(), {args[kCounter] + args[kStep], args[kLimit], args[kStep]});
  return builder.Finish(results);
}

}  // namespace

absl::StatusOr<int> AddCountedLoop(int body, const std::vector<DType>& types, const Origin& origin,
                                   absl::FunctionRef<int(Graph)> add) {
  ASSIGN_OR_RETURN(Graph condition, Condition(types, origin));
  ASSIGN_OR_RETURN(Graph step, Step(body, types, origin));
  GraphBuilder builder;
  Exprs args = StartFunction(builder, DType::kInt32, types, origin);
  for (int i = 0; i < kNumBounds; ++i)
    args[i] = Cast(Op("EnsureShape", {args[i]}, {{"shape", PartialShape(Shape())}}), DType::kInt64);
  const Expr progress = Progress(args);
  const Expr ends = Op("LogicalOr", {Op("Greater", {progress, Scalar(progress, 0)}),
                                     Op("Equal", {args[kCounter], args[kLimit]})});
  Op("Assert",
     {ends, builder.AddConstant(Tensor::Scalar<std::string>("the step never reaches the limit"))});
  Exprs results =
      builder.AddCaller("While", args, {add(std::move(condition)), add(std::move(step))}, {}).all();
  RETURN_IF_ERROR(builder.status());
  results.erase(results.begin(), results.begin() + kNumBounds);
  ASSIGN_OR_RETURN(Graph loop, builder.Finish(results));
  return add(std::move(loop));
}

}  // namespace partita
