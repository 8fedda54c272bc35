// Keeps the list of functions that a module needs while it is linked.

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

// An instantiation of a function: the function, and values for its attributes.
struct Instance {
  static absl::StatusOr<Instance> Create(const StoredFunction& function, const Attrs& attrs);

  const StoredFunction* function = nullptr;
  Attrs attrs;
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  // If `function` is null, the body of a function that the linker has generated.
  Graph made;
  // If set, the instance is the gradient of `made`, with the inputs and outputs of this node.
  std::optional<Node> gradient_node;
};

// A function that a kernel takes as an attribute, such as a dataset's map function, after linking.
// Callable replaces it by its compiled form, and only that can be called.
struct LinkedFunction final : KernelFunction {
  absl::StatusOr<std::vector<Tensor>> Call(std::span<const Tensor> /*args*/,
                                           const KernelEnv& /*env*/) const override {
    return absl::InternalError("a kernel's function was not compiled");
  }

  Module module;
};

// Gives each distinct instantiation of a library function an index in the module, and collects the
// errors of linking. ModuleLinker then links the body of each instance.
class Instantiator {
 public:
  Instantiator(const FunctionLibrary& library, Allocator& allocator)
      : library_(library), allocator_(allocator) {}

  Allocator& allocator() const { return allocator_; }
  const StoredFunction* FindFunction(std::string_view name) const;

  // Returns the module indices of the functions that the operation runs, after checking that their
  // signatures suit it.
  absl::StatusOr<std::vector<int>> RequestCallees(const Operation& operation, const Origin& origin);
  absl::StatusOr<int> Request(const FunctionRef& function);
  // Links a module of its own, since a kernel may keep the function for longer than the plan lives.
  absl::StatusOr<std::shared_ptr<const LinkedFunction>> LinkForKernel(const FunctionRef& function);
  // Adds a generated function, and returns its index in the module.
  int AddFunction(Graph graph);
  // Instance i is function i + 1 of the module. The list grows while its members are linked.
  const std::deque<Instance>& instances() const { return instances_; }

  // Linking goes on after an error, so that one message can list every missing op.
  void ReportMissingOp(const std::string& op, const Origin& origin);
  void ReportFault(const absl::Status& status) { first_fault_.Update(status); }
  // Requests the functions that an unlinkable node names, so that their missing ops are listed too.
  void SearchFunctionsOf(const StoredNode& node);
  bool has_failed() const { return !missing_.empty() || !first_fault_.ok(); }
  // Returns an error that lists the missing ops if there are any, and otherwise the first error.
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
  // The functions that LinkForKernel has linked. The nested instantiators that link them share this
  // map, and each has its own depth.
  using KernelFunctions =
      std::map<std::string, absl::StatusOr<std::shared_ptr<const LinkedFunction>>>;
  std::shared_ptr<KernelFunctions> kernel_functions_ = std::make_shared<KernelFunctions>();
  int kernel_depth_ = 0;
};

}  // namespace partita

#endif  // PARTITA_GRAPH_LINK_INSTANTIATOR_H_
