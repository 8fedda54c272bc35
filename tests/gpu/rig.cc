#include "tests/gpu/rig.h"

#include <random>

#include "server/runtime/function_registry.h"
#include "server/runtime/variables.h"
#include "tests/support/run_op.h"

namespace partita::testing {
namespace {

std::unique_ptr<Runtime> Start(Runtime::Options options, const TempFolder& folder) {
  if (options.data_dir.empty()) options.data_dir = folder.path();
  return Runtime::Create(options).value();
}

}  // namespace

Tensor Sample(const Shape& shape, DType dtype, int seed, int limit) {
  std::mt19937 random(seed);
  std::vector<double> values(shape.num_elements());
  for (double& value : values) {
    const bool is_zero = random() % 50 == 0 && values.size() > 1;
    const double real = is_zero ? 0 : std::uniform_real_distribution(-2.0, 2.0)(random);
    value = kFloatTypes.contains(dtype) ? real : static_cast<double>(random() % limit);
  }
  const Tensor wide = Tensor::Of<double>(shape, std::span<const double>(values));
  return RunOp("Cast", {wide}, MakeAttrs("DstT", dtype)).value()[0];
}

Graph BuildGraph(const Tensors& args, const Body& body, const std::string& device) {
  GraphBuilder builder;
  builder.SetOrigin({.name = "node"}, device);
  Exprs symbols;
  for (const Tensor& arg : args) symbols.push_back(builder.AddArgument(arg.dtype()));
  return builder.Finish(body(builder, symbols)).value();
}

Rig::Rig(Runtime::Options options)
    : runtime_(Start(std::move(options), folder_)),
      resolver_(FunctionRegistry(*runtime_).ResolverFor("rig")) {}

const gpu::Gpu& Rig::gpu(int index) const {
  return *runtime_->devices()
              .default_devices()[runtime_->options().devices.cpu_devices + index]
              ->gpu;
}

Tensor Rig::NewVariable(const std::string& name, const Tensor& value) {
  const Variables variables(*runtime_, resolver_, {.cancellation = &never_});
  variables.Delete(name).IgnoreError();
  variables.Create(name, value, /*if_absent=*/false).value();
  return HandleOf(name);
}

Tensor Rig::ReadVariable(const std::string& name) {
  return Variables(*runtime_, resolver_, {.cancellation = &never_}).Read(name).value();
}

Tensor Rig::HandleOf(const std::string& name) const {
  return Tensor::Scalar(resolver_.Handle("", name));
}

std::shared_ptr<const Callable> Rig::Compile(const Module& module) {
  return Callable::Create(module, *runtime_, resolver_, runtime_->devices().default_devices(),
                          /*soft_placement=*/false)
      .value();
}

absl::StatusOr<Tensors> Rig::Call(const Callable& function, const Tensors& args,
                                  CallContext context) {
  if (context.cancellation == nullptr) context.cancellation = &never_;
  Tensors results;
  RETURN_IF_ERROR(function.Call(args, context, [&](std::span<const Tensor> values) {
    results.assign(values.begin(), values.end());
    return absl::OkStatus();
  }));
  return results;
}

}  // namespace partita::testing
