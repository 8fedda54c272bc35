#include "tests/gpu/heavy_work.h"

#include "absl/strings/str_cat.h"
#include "tests/support/run_op.h"

namespace partita::testing {

HeavyWork::HeavyWork(std::shared_ptr<gpu::Driver> driver)
    : rig_({.devices = {.gpus = {std::move(driver)}},
            .durability = Durability::kOff,
            .specialize_after = 0,
            // Hoisting is off, or the work would be done only once.
            .disabled_passes = PassSet::Parse("hoist").value()}) {}

HeavyWork::Call HeavyWork::Prepare(const std::vector<Shape>& operands, const Body& body) {
  Tensors handles = {rig_.HandleOf("result")};
  for (const Shape& shape : operands)
    handles.push_back(rig_.NewVariable(absl::StrCat("v", handles.size()), Sample(shape)));
  const auto whole = [&](GraphBuilder& builder, const Exprs& args) {
    Exprs values;
    for (const Expr& handle : std::span(args).subspan(1)) {
      values.push_back(
          builder.Add("ReadVariableOp", Exprs{handle}, MakeAttrs("dtype", DType::kFloat32))[0]);
    }
    builder.Add("AssignVariableOp", Exprs{args[0], body(builder, values)[0]});
    return Exprs();
  };
  return [this, handles, function = rig_.Compile({{BuildGraph(handles, whole, "/GPU:0")}})] {
    return rig_.Call(*function, handles).status();
  };
}

HeavyWork::Call HeavyWork::Product(int side) {
  return Prepare({{side, side}, {side, side}}, [](GraphBuilder& builder, const Exprs& values) {
    return builder.Add("MatMul", values).all();
  });
}

HeavyWork::Call HeavyWork::Convolution(int batch, int side, int channels) {
  const Attrs attrs =
      MakeAttrs("strides", std::vector<int64_t>{1, 1, 1, 1}, "padding", std::string("SAME"));
  return Prepare({{batch, side, side, channels}, {3, 3, channels, channels}},
                 [&](GraphBuilder& builder, const Exprs& values) {
                   return builder.Add("Conv2D", values, attrs).all();
                 });
}

HeavyWork::Call HeavyWork::Elementwise(int count) {
  return Prepare({{count}}, [](GraphBuilder& builder, const Exprs& values) {
    const Expr scaled = builder.Add("Mul", Exprs{values[0], builder.AddConstant(Sample({}))})[0];
    const Expr squared = builder.Add("Square", values)[0];
    return builder.Add("Relu", builder.Add("Sub", Exprs{scaled, squared}).all()).all();
  });
}

}  // namespace partita::testing
