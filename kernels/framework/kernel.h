// How an op is computed on one device.

#ifndef PARTITA_KERNELS_FRAMEWORK_KERNEL_H_
#define PARTITA_KERNELS_FRAMEWORK_KERNEL_H_

#include <cstdint>
#include <functional>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "kernels/framework/cancellation.h"
#include "kernels/framework/op_context.h"
#include "kernels/framework/services.h"
#include "tensor/device_memory.h"
#include "tensor/parallel.h"

namespace partita {

// What kernels run with. `resources`, `files` and `cancellation` are null while constants are
// folded, which only pure ops see.
struct KernelEnv {
  Allocator* allocator = nullptr;
  ParallelRunner* runner = nullptr;
  ResourceAccess* resources = nullptr;
  const FileAccess* files = nullptr;
  const Cancellation* cancellation = nullptr;
  // Null on the host. A GPU's kernels allocate from it, and queue their work on it.
  DeviceStream* stream = nullptr;
  // Null unless the client can fetch what is sent.
  Outbox* outbox = nullptr;
  // If it is null, ops draw from their streams directly.
  StreamPositions* positions = nullptr;
  // If it is null, what is printed is dropped.
  Printer* printer = nullptr;
};

// A function that a kernel calls, such as the one that a dataset maps. Thread-safe.
class KernelFunction {
 public:
  virtual ~KernelFunction() = default;

  // It runs as a part of the call that `env` belongs to.
  virtual absl::StatusOr<std::vector<Tensor>> Call(std::span<const Tensor> args,
                                                   const KernelEnv& env) const = 0;
  // Certain if false.
  virtual bool MayWrite() const { return true; }
};

// One run of a kernel. Outputs whose shape the shape rule set are allocated.
class KernelContext {
 public:
  // Bit i of `expiring` says that the caller has no further use for input i,
  // which is then not const. Inputs past the 64th never expire.
  KernelContext(const KernelEnv& env, const Operation& operation,
                std::span<const Tensor* const> inputs, uint64_t expiring, Tensor* outputs)
      : env_(env), operation_(operation), inputs_(inputs), expiring_(expiring), outputs_(outputs) {}

  int num_inputs() const { return static_cast<int>(inputs_.size()); }
  const Tensor& input(int i) const { return *inputs_[i]; }
  std::span<const Tensor* const> inputs() const { return inputs_; }
  bool IsExpiring(int i) const { return i < 64 && ((expiring_ >> i) & 1) != 0; }
  // Moves the input out if it is expiring, and copies it otherwise.
  Tensor TakeInput(int i) {
    if (IsExpiring(i)) return std::move(*const_cast<Tensor*>(inputs_[i]));
    return input(i);
  }

  int num_outputs() const { return static_cast<int>(operation_.outputs.size()); }
  DType output_dtype(int i) const { return operation_.outputs[i].dtype; }
  Tensor& output(int i) { return outputs_[i]; }
  // For outputs whose shape depends on data.
  absl::Status AllocateOutput(int i, const Dims& dims);
  // Fails if the tensor has another dtype than the node declares.
  absl::Status SetOutput(int i, Tensor tensor);

  absl::StatusOr<Tensor> Allocate(DType dtype, const Shape& shape) const {
    if (env_.stream != nullptr) return env_.stream->Allocate(dtype, shape);
    return Tensor::Allocate(*env_.allocator, dtype, shape);
  }
  // Fails if that much more memory, outside tensors, would break the budget.
  absl::Status RequireMemory(int64_t count, int64_t bytes_each) const;

  template <typename Body>
  void ParallelFor(int64_t count, int64_t cost_each, const Body& body) const {
    partita::ParallelFor(*env_.runner, count, cost_each, body);
  }

  // Takes the next `count` places of the node's stream, for an op whose callers can tell which.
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
  uint64_t expiring_;
  Tensor* outputs_;
};

// Computes one operation on inputs of the shapes that it was made for. Calls
// may share it, so it keeps no changing state. A pure op's kernel is skipped if
// the shape rule found all of its outputs empty.
using Kernel = std::function<absl::Status(KernelContext&)>;

// Makes a kernel, after the shape rule has passed. This is the place to read
// attributes, pick a typed function and work out strides.
using KernelFactory = std::function<absl::StatusOr<Kernel>(const OpContext&)>;

using PlainKernel = absl::Status (*)(KernelContext&);

// A kernel that calls `run` with parameters worked out beforehand.
template <typename Params>
Kernel MakeKernel(absl::Status (*run)(const Params&, KernelContext&),
                  std::type_identity_t<Params> params) {
  return [run, params = std::move(params)](KernelContext& context) { return run(params, context); };
}

// The kernels of one kind of device, by op name. Immutable once built.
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
