// Part of linking: the functions that a module needs, and the ops that it lacks.

#ifndef PARTITA_GRAPH_LINK_INSTANTIATOR_H_
#define PARTITA_GRAPH_LINK_INSTANTIATOR_H_

#include <deque>
#include <map>
#include <string>
#include <vector>

#include "graph/import/library.h"
#include "graph/ir/graph.h"
#include "kernels/framework/kernel.h"

namespace partita {

// A function with values for its attributes.
struct Instance {
  static absl::StatusOr<Instance> Create(const StoredFunction& function, const Attrs& attrs);

  const StoredFunction* function = nullptr;
  Attrs attrs;
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  // With no `function`: one that linking has made itself.
  Graph made;
  // If set, the instance is the gradient of `made`, with the inputs and outputs of this node.
  std::optional<Node> gradient_node;
};

// A kernel's function, as linking leaves it. It must be compiled before it can be called.
struct LinkedFunction final : KernelFunction {
  absl::StatusOr<std::vector<Tensor>> Call(std::span<const Tensor> /*args*/,
                                           const KernelEnv& /*env*/) const override {
    return absl::InternalError("a kernel's function was not compiled");
  }

  Module module;
};

class Instantiator {
 public:
  Instantiator(const FunctionLibrary& library, Allocator& allocator)
      : library_(library), allocator_(allocator) {}

  Allocator& allocator() const { return allocator_; }
  const StoredFunction* FindFunction(std::string_view name) const;

  // The indices in the module of the functions that the operation runs, having
  // checked that their signatures suit it.
  absl::StatusOr<std::vector<int>> RequestCallees(const Operation& operation, const Origin& origin);
  absl::StatusOr<int> Request(const FunctionRef& function);
  // Links a module of its own, since a kernel may keep the function for longer than the plan lives.
  absl::StatusOr<std::shared_ptr<const LinkedFunction>> LinkForKernel(const FunctionRef& function);
  // Returns its index in the module.
  int AddFunction(Graph graph);
  // Instance i is function i + 1 of the module. It grows as they are linked.
  const std::deque<Instance>& instances() const { return instances_; }

  // Linking goes on after a fault, so that it finds every missing op.
  void ReportMissingOp(const std::string& op, const Origin& origin);
  void ReportFault(const absl::Status& status) { first_fault_.Update(status); }
  // For a node that cannot be linked: has the functions that it names searched too.
  void SearchFunctionsOf(const StoredNode& node);
  bool has_failed() const { return !missing_.empty() || !first_fault_.ok(); }
  // The missing ops, or else the first fault.
  absl::Status status() const;

 private:
  struct MissingOp {
    Origin first;
    int count = 0;
  };

  absl::StatusOr<int> Request(const FunctionRef& function, std::span<const DType> inputs,
                              const std::vector<DType>* outputs);
  absl::StatusOr<int> RequestCountedLoop(const Operation& operation, const Origin& origin);
  absl::StatusOr<int> RequestGradient(const Operation& operation, const Origin& origin);

  const FunctionLibrary& library_;
  Allocator& allocator_;
  std::deque<Instance> instances_;
  std::map<std::string, int> index_by_key_;
  std::map<std::string, MissingOp> missing_;
  absl::Status first_fault_;
  // Shared with the instantiators of those functions, which know how deep they are.
  using KernelFunctions =
      std::map<std::string, absl::StatusOr<std::shared_ptr<const LinkedFunction>>>;
  std::shared_ptr<KernelFunctions> kernel_functions_ = std::make_shared<KernelFunctions>();
  int kernel_depth_ = 0;
};

}  // namespace partita

#endif  // PARTITA_GRAPH_LINK_INSTANTIATOR_H_
