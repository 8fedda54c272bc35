// Kernels, which compute an op on one kind of device, and the factories that make them.
//
// An op runs in three steps. Its shape rule (op_def.h) checks the inputs' shapes. Then its
// KernelFactory makes a Kernel for exactly those shapes. Then the Kernel runs, once for each call.
// The first two steps are repeated only when the shapes change, so whatever does not depend on the
// inputs' elements belongs in the factory. BoundOp (bound_op.h) takes an op through all three.

#ifndef PARTITA_KERNELS_FRAMEWORK_KERNEL_H_
#define PARTITA_KERNELS_FRAMEWORK_KERNEL_H_

#include <cstdint>
#include <functional>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "kernels/framework/call_output.h"
#include "kernels/framework/cancellation.h"
#include "kernels/framework/op_context.h"
#include "kernels/framework/random_stream.h"
#include "tensor/device_memory.h"
#include "tensor/parallel.h"

namespace partita {

// Declared in formats/io/file.h.
class FileAccess;
// Declared in resource_access.h.
class ResourceAccess;

// The services that the executor provides to the kernels of one call. During constant folding,
// which runs only pure ops, `resources`, `files` and `cancellation` are null.
struct KernelEnv {
  Allocator* allocator = nullptr;
  ParallelRunner* runner = nullptr;
  ResourceAccess* resources = nullptr;
  const FileAccess* files = nullptr;
  const Cancellation* cancellation = nullptr;
  // A GPU's kernels allocate from this stream and queue their work on it. It is null on the CPU.
  DeviceStream* stream = nullptr;
  // Receives the tensors of _Send ops. It is null unless the client can fetch them.
  Outbox* outbox = nullptr;
  // Decides where seeded random ops draw. If it is null, they advance their streams directly.
  StreamPositions* positions = nullptr;
  // Receives the text of print ops. If it is null, the text is dropped.
  Printer* printer = nullptr;
};

// A function that a kernel calls, such as the one that a dataset maps. Thread-safe.
class KernelFunction {
 public:
  virtual ~KernelFunction() = default;

  // Runs the function as part of the call that `env` belongs to.
  virtual absl::StatusOr<std::vector<Tensor>> Call(std::span<const Tensor> args,
                                                   const KernelEnv& env) const = 0;
  // Whether the function may write to a resource. False is a guarantee, but true is only a guess.
  virtual bool MayWrite() const { return true; }
};

// The inputs, outputs and services for one run of a kernel. Each output whose shape the shape rule
// has set is already allocated, with undefined numbers in it. The kernel must provide the others,
// with AllocateOutput or SetOutput.
class KernelContext {
 public:
  // Bit i of `donated` says that the caller gives input i up, so its buffer may be moved from or
  // reused. Such a Tensor must not be a const object. Only the first 64 inputs can be given up.
  KernelContext(const KernelEnv& env, const Operation& operation,
                std::span<const Tensor* const> inputs, uint64_t donated, Tensor* outputs)
      : env_(env), operation_(operation), inputs_(inputs), donated_(donated), outputs_(outputs) {}

  int num_inputs() const { return static_cast<int>(inputs_.size()); }
  const Tensor& input(int i) const { return *inputs_[i]; }
  std::span<const Tensor* const> inputs() const { return inputs_; }
  bool IsDonated(int i) const { return i < 64 && ((donated_ >> i) & 1) != 0; }
  // Moves the input out if the caller has given it up. Otherwise the result shares its elements.
  Tensor TakeInput(int i) {
    if (IsDonated(i)) return std::move(*const_cast<Tensor*>(inputs_[i]));
    return input(i);
  }

  int num_outputs() const { return static_cast<int>(operation_.outputs.size()); }
  DType output_dtype(int i) const { return operation_.outputs[i].dtype; }
  Tensor& output(int i) { return outputs_[i]; }
  // Allocates an output whose shape depends on data.
  absl::Status AllocateOutput(int i, const Dims& dims);
  // Fails if the tensor has another dtype than the node declares.
  absl::Status SetOutput(int i, Tensor tensor);

  absl::StatusOr<Tensor> Allocate(DType dtype, const Shape& shape) const {
    if (env_.stream != nullptr) return env_.stream->Allocate(dtype, shape);
    return Tensor::Allocate(*env_.allocator, dtype, shape);
  }
  // Fails if `count * bytes_each` more bytes would exceed the memory budget. The allocator sees
  // only tensors, so a kernel calls this before it builds a large vector, map or string.
  absl::Status RequireMemory(int64_t count, int64_t bytes_each) const;

  template <typename Body>
  void ParallelFor(int64_t count, int64_t cost_each, const Body& body) const {
    partita::ParallelFor(*env_.runner, count, cost_each, body);
  }

  // Reserves the next `count` positions of the node's RandomStream, and returns the first. It is
  // for ops whose callers can observe the position, such as seeded ones: if the call is retried,
  // the first attempt leaves no gap.
  uint64_t ReserveInStream(uint64_t count) const;

  const KernelEnv& env() const { return env_; }
  Allocator& allocator() const { return *env_.allocator; }
  ParallelRunner& runner() const { return *env_.runner; }
  ResourceAccess& resources() const { return *env_.resources; }
  const FileAccess& files() const { return *env_.files; }

 private:
  const KernelEnv& env_;
  const Operation& operation_;
  std::span<const Tensor* const> inputs_;
  uint64_t donated_;
  Tensor* outputs_;
};

// A kernel computes one operation on inputs of the shapes that it was made for, and checks whatever
// depends on their elements. Concurrent calls may share it, so it must keep no mutable state. If
// the shape rule finds that all the outputs of a pure op are empty, no kernel is made.
using Kernel = std::function<absl::Status(KernelContext&)>;

// A kernel factory makes a kernel once the shape rule has passed. This is the place to read
// attributes, to choose the function for the dtype, and to work out strides.
using KernelFactory = std::function<absl::StatusOr<Kernel>(const OpContext&)>;

// A kernel that needs no preparation can be registered directly, without a factory.
using PlainKernel = absl::Status (*)(KernelContext&);

// Makes a kernel that calls `run` with parameters that the factory has worked out.
template <typename Params>
Kernel MakeKernel(absl::Status (*run)(const Params&, KernelContext&),
                  std::type_identity_t<Params> params) {
  return [run, params = std::move(params)](KernelContext& context) { return run(params, context); };
}

// The kernel factories of one kind of device, by op name. It is immutable once it has been built.
class KernelRegistry {
 public:
  using Factory = absl::StatusOr<Kernel> (*)(const OpContext&);
  using Table = std::map<std::string, KernelFactory, std::less<>>;

  void Add(std::string_view op, KernelFactory factory);
  void Add(std::string_view op, Factory factory);
  void Add(std::string_view op, PlainKernel kernel);

  const KernelFactory* Find(std::string_view op) const;
  const Table& factories() const { return factories_; }

 private:
  Table factories_;
};

}  // namespace partita

#endif  // PARTITA_KERNELS_FRAMEWORK_KERNEL_H_
