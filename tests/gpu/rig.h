#ifndef PARTITA_TESTS_GPU_RIG_H_
#define PARTITA_TESTS_GPU_RIG_H_

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "graph/ir/builder.h"
#include "server/runtime/callable.h"
#include "tests/support/temp_folder.h"

namespace partita::testing {

using Tensors = std::vector<Tensor>;
// Gives a function's results from its arguments.
using Body = std::function<Exprs(GraphBuilder&, const Exprs&)>;

// A pseudo-random tensor, which is the same for the same arguments. Floats are in [-2, 2), and some
// are zero. Integers are in [0, limit).
Tensor Sample(const Shape& shape, DType dtype = DType::kFloat32, int seed = 0, int limit = 5);

// Nodes ask for `device` until the body sets another.
Graph BuildGraph(const Tensors& args, const Body& body, const std::string& device = "");

// A test fixture: a runtime with GPUs, and short ways to call functions on it.
class Rig {
 public:
  // Without a data directory, it gets a temporary one.
  explicit Rig(Runtime::Options options);

  Runtime& runtime() { return *runtime_; }
  const gpu::Gpu& gpu(int index = 0) const;

  // Creates a variable, and returns its handle.
  Tensor NewVariable(const std::string& name, const Tensor& value);
  Tensor ReadVariable(const std::string& name);
  Tensor HandleOf(const std::string& name) const;

  // Compiles without soft placement, so a node that cannot run on its device fails.
  std::shared_ptr<const Callable> Compile(const Module& module);
  absl::StatusOr<Tensors> Call(const Callable& function, const Tensors& args,
                               CallContext context = {});

 private:
  TempFolder folder_;
  std::unique_ptr<Runtime> runtime_;
  Resolver resolver_;
  Cancellation never_;
};

}  // namespace partita::testing

#endif  // PARTITA_TESTS_GPU_RIG_H_
