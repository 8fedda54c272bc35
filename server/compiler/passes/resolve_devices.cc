#include <algorithm>
#include <map>
#include <string>
#include <vector>

#include "absl/strings/str_join.h"
#include "kernels/framework/attr_value.h"
#include "kernels/framework/bound_op.h"
#include "kernels/gpu/all_kernels.h"
#include "kernels/ops/all_ops.h"
#include "server/compiler/analysis/graph_queries.h"
#include "server/compiler/passes/passes.h"

namespace partita {
namespace {

// Returns null if the name allows any device, or if it matches none and soft placement is on.
absl::StatusOr<const Device*> FindDevice(const std::string& name, const Target& target) {
  ASSIGN_OR_RETURN(const DeviceName wanted, DeviceName::Parse(name));
  for (const Device* device : target.devices) {
    if (wanted.Matches(device->name)) return wanted.type || wanted.index ? device : nullptr;
  }
  if (target.soft_placement) return nullptr;
  const auto name_of = [](std::string* out, const Device* device) { *out += device->full_name; };
  return InvalidArgument("it asks for device '", name, "', but there is only ",
                         absl::StrJoin(target.devices, ", ", name_of),
                         "; allow_soft_placement would let it run there");
}

// Whether the host runs this node on a GPU's behalf, as in TensorFlow, so that it needs no GPU
// kernel.
bool IsBookkeeping(const Node& node) {
  const auto is_object = [](const Port& port) {
    return port.dtype == DType::kResource || port.dtype == DType::kVariant;
  };
  return !BoundOp::NeedsKernel(node.def()) || node.Is(kReadsOnlyShapes) ||
         node.num_outputs() == 0 || IsIndexArithmetic(node) ||
         std::ranges::any_of(node.operation->inputs, is_object) ||
         std::ranges::any_of(node.operation->outputs, is_object);
}

Node Refusal(const Node& node, std::string_view reason) {
  Attrs attrs;
  attrs.Set("Tin", DTypesOf(node.operation->inputs));
  attrs.Set("Tout", DTypesOf(node.operation->outputs));
  attrs.Set("reason", std::string(reason));
  Node refusal{.origin = node.origin,
               .operation = std::make_shared<const Operation>(
                   Operation::Create(LoweredOps().Get("Refuse"), attrs).value()),
               .inputs = node.inputs,
               .must_run = node.must_run || node.Is(kHasEffect)};
  AddOriginalOps(node, refusal);
  return refusal;
}

class DeviceResolver {
 public:
  DeviceResolver(Module& module, const Target& target)
      : module_(module), target_(target), homes_(module.functions.size()) {}

  // A function comes after the first node that runs it, so its arguments' devices are known by
  // then.
  void Run() {
    for (size_t function = 0; function < module_.functions.size(); ++function) {
      std::vector<Node>& nodes = module_.functions[function].nodes;
      for (int index = 0; index < std::ssize(nodes); ++index) {
        Colocate(nodes[index], index, homes_[function]);
        if (const absl::Status status = Resolve(nodes[index]); !status.ok())
          nodes[index] = Refusal(nodes[index], status.message());
      }
    }
  }

 private:
  // For each handle in a function, the device on which it was created, if it names one.
  using Homes = std::map<Value, std::string>;

  void Colocate(Node& node, int index, Homes& homes) {
    if (node.Is(kNamesResource) && !node.device.empty()) homes[{.node = index}] = node.device;
    const int count = static_cast<int>(node.inputs.size());
    // The loop runs backwards, so that the first resource among the inputs decides.
    for (int i = count - 1; i >= 0; --i) {
      const auto home = homes.find(node.inputs[i]);
      if (home == homes.end()) continue;
      if (node.Is(kReadsResource)) node.device = home->second;
      if (node.Is(kIdentity) || node.Is(kWhile)) homes[{.node = index, .index = i}] = home->second;
      for (const int callee : node.callees) {
        const int selectors = count - static_cast<int>(module_.functions[callee].arg_types.size());
        homes_[callee].emplace(Value::Argument(i - selectors), home->second);
      }
    }
  }

  absl::Status Resolve(Node& node) {
    // InlineCalls has passed this node's device on to the nodes of its functions.
    if (node.def().RunsFunctions()) node.device.clear();
    if (node.device.empty()) return absl::OkStatus();
    const auto [known, is_new] = found_.try_emplace(node.device);
    if (is_new) known->second = FindDevice(node.device, target_);
    ASSIGN_OR_RETURN(const Device* device, known->second);
    node.device = device != nullptr ? device->full_name : "";
    if (target_.soft_placement || !IsOnGpu(node) || IsBookkeeping(node) ||
        gpu::GpuKernels::Get().Find(*node.operation) != nullptr)
      return absl::OkStatus();
    return InvalidArgument("it asks for device '", node.device,
                           "', which has no kernel for this op with these dtypes; "
                           "allow_soft_placement would let it run on the CPU");
  }

  Module& module_;
  const Target& target_;
  std::vector<Homes> homes_;
  std::map<std::string, absl::StatusOr<const Device*>> found_;
};

}  // namespace

void ResolveDevices(Module& module, const Target& target) { DeviceResolver(module, target).Run(); }

}  // namespace partita
