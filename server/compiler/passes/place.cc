// Device placement by a cost model. A node is free if it has a GPU kernel and asks for no device,
// and pinned if it asks for a GPU. Free nodes form groups, connected by their values and variables.
// A group goes to a GPU as a whole or not at all, so nothing is copied within it.

#include <algorithm>
#include <limits>
#include <map>
#include <set>
#include <vector>

#include "kernels/gpu/all_kernels.h"
#include "server/compiler/analysis/access_set.h"
#include "server/compiler/analysis/disjoint_sets.h"
#include "server/compiler/analysis/graph_queries.h"
#include "server/compiler/analysis/known_inputs.h"
#include "server/compiler/passes/passes.h"

namespace partita {
namespace {

// Integer tensors up to this size are assumed to be sizes, indices or counters, which the host
// needs.
constexpr int64_t kMostHostIntegers = 1024;

// The cost model. The first two are nanoseconds, and the rest are work per nanosecond. Only their
// orders of magnitude matter.
constexpr double kLaunchNanos = 3'000;
constexpr double kCopyNanos = 10'000;
constexpr double kCopiedBytes = 10;
constexpr double kThreadBytes = 10;
constexpr double kThreadMultiplications = 30;
constexpr double kGpuBytes = 500;
constexpr double kGpuMultiplications = 5'000;

// Returns zero if the shape is unknown.
int64_t ElementsOf(const Graph& graph, Value value) {
  const Shape* shape = KnownShape(graph, value);
  return shape == nullptr ? 0 : shape->num_elements();
}

double BytesOf(const Graph& graph, Value value) {
  return static_cast<double>(ElementsOf(graph, value)) *
         static_cast<double>(DTypeSize(graph.TypeOf(value)));
}

class Placer {
 public:
  Placer(Graph& graph, const Target& target, bool is_entry, bool is_large)
      : graph_(graph),
        target_(target),
        first_gpu_(**std::ranges::find_if(target.devices, &Device::gpu)),
        is_entry_(is_entry),
        is_large_(is_large),
        kernels_(graph.nodes.size()),
        groups_(graph.nodes.size()) {}

  void Run() {
    const int count = static_cast<int>(graph_.nodes.size());
    for (int index = 0; index < count; ++index) FindKernel(index);
    if (target_.gpu_work == GpuWork::kNone) return;
    for (int index = 0; index < count; ++index) JoinNeighbours(index);
    for (int index = 0; index < count; ++index) Weigh(index);
    for (const Value result : graph_.results) {
      if (is_entry_) WeighEdge(result, kHost);
    }
    for (int index = 0; index < count; ++index) {
      if (!IsFree(index)) continue;
      const Estimate& estimate = EstimateOf(index);
      if ((estimate.gain > 0 && estimate.fits) || target_.gpu_work == GpuWork::kAll)
        graph_.nodes[index].device = estimate.gpu.empty() ? first_gpu_.full_name : estimate.gpu;
    }
  }

 private:
  // Stands for a user of a value that needs it in host memory.
  static constexpr int kHost = -1;

  struct Estimate {
    // The nanoseconds that running the group on a GPU would save.
    double gain = 0;
    // Whether each op's tensors fit in half of the GPU's memory.
    bool fits = true;
    // The GPU of a pinned neighbour, if there is one.
    std::string gpu;
  };

  // A variable, as far as handles tell them apart.
  using Variable = std::pair<const Resource*, Value>;

  std::vector<Value> PortsOf(int index) const {
    std::vector<Value> values = graph_.nodes[index].inputs;
    for (const Value output : graph_.OutputsOf(index)) values.push_back(output);
    return values;
  }

  void FindKernel(int index) {
    Node& node = graph_.nodes[index];
    const auto is_few = [&](Value value) { return ElementsOf(graph_, value) <= kMostHostIntegers; };
    if (!IsIndexArithmetic(node) || !std::ranges::all_of(PortsOf(index), is_few))
      kernels_[index] = gpu::GpuKernels::Get().Find(*node.operation);
    if (kernels_[index] == nullptr && IsOnGpu(node)) node.device.clear();
  }

  bool IsFree(int index) const {
    return index >= 0 && kernels_[index] != nullptr && !kernels_[index]->is_only_by_request &&
           graph_.nodes[index].device.empty();
  }
  bool IsPinned(int index) const { return index >= 0 && IsOnGpu(graph_.nodes[index]); }
  Estimate& EstimateOf(int index) { return estimates_[groups_.Find(index)]; }

  // A reshape stays in the memory that its input is in.
  Value SourceOf(Value value) {
    const auto source = sources_.find(value);
    return source == sources_.end() ? value : source->second;
  }

  Variable VariableOf(Value handle) const {
    const Tensor* constant = graph_.ConstantOf(handle);
    return constant != nullptr ? Variable(TargetOf(*constant), {}) : Variable(nullptr, handle);
  }

  // Returns `index`, or kHost if the node reads that input from host memory wherever it runs.
  int ReaderOf(int index, size_t input) const {
    const Port& port = graph_.nodes[index].operation->inputs[input];
    return kernels_[index] == nullptr || kernels_[index]->ReadsOnHost(port) ? kHost : index;
  }

  void JoinNeighbours(int index) {
    const Node& node = graph_.nodes[index];
    if (node.Is(kReshapesInput)) sources_[{.node = index}] = SourceOf(node.inputs[0]);
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      const int producer = SourceOf(node.inputs[i]).node;
      if (IsFree(ReaderOf(index, i)) && IsFree(producer)) groups_.Join(index, producer);
      if (graph_.TypeOf(node.inputs[i]) != DType::kResource) continue;
      const Variable variable = VariableOf(node.inputs[i]);
      if (!node.Is(kReplacesResource)) read_.insert(variable);
      if (IsFree(index)) {
        groups_.Join(index, first_users_.emplace(variable, index).first->second);
      } else if (node.Is(kWritesResource) && !IsPinned(index)) {
        written_on_host_.insert(variable);
      }
    }
  }

  double CopyNanos(Value value) const { return kCopyNanos + BytesOf(graph_, value) / kCopiedBytes; }

  double TouchedBytes(int index) const {
    double bytes = 0;
    for (const Value value : PortsOf(index)) bytes += BytesOf(graph_, value);
    return bytes;
  }

  double GainOf(int index) const {
    const Node& node = graph_.nodes[index];
    // A variable's value is copied once for each change.
    if (node.Is(kReadsWholeVariable))
      return written_on_host_.contains(VariableOf(node.inputs[0])) ? -CopyNanos({.node = index})
                                                                   : 0;
    // A variable that is only set here is for other functions, which may well run on the host.
    if (node.Is(kReplacesResource))
      return read_.contains(VariableOf(node.inputs[0])) ? 0 : -CopyNanos(node.inputs[1]);
    const double threads = target_.default_device().runner->num_threads();
    double bytes = TouchedBytes(index);
    // An op that picks rows does not read the rest.
    if (node.Is(kGathers)) bytes -= BytesOf(graph_, node.inputs[0]);
    double gain = bytes / kThreadBytes - bytes / kGpuBytes - kLaunchNanos;
    if (kernels_[index]->multiplications == nullptr) return gain;
    if (!IsStatic(graph_, node)) return is_large_ ? std::numeric_limits<double>::infinity() : gain;
    const StaticOp known(graph_, node);
    OpContext op = *known;
    if (!node.def().shape_rule(op).ok()) return gain;
    const auto work = static_cast<double>(kernels_[index]->multiplications(op));
    gain += work / (threads * kThreadMultiplications) - work / kGpuMultiplications;
    return gain;
  }

  void Weigh(int index) {
    const Node& node = graph_.nodes[index];
    if (IsFree(index)) {
      Estimate& estimate = EstimateOf(index);
      estimate.gain += GainOf(index);
      estimate.fits &=
          2 * TouchedBytes(index) <= static_cast<double>(first_gpu_.gpu->memory().budget());
    }
    if (node.Is(kReadsOnlyShapes)) return;
    for (size_t i = node.Is(kReshapesInput) ? 1 : 0; i < node.inputs.size(); ++i) {
      if (IsPlain(graph_.TypeOf(node.inputs[i]))) WeighEdge(node.inputs[i], ReaderOf(index, i));
    }
  }

  // Charges a group for a copy that moving it to a GPU would add, and credits it for one that the
  // move would remove.
  void WeighEdge(Value value, int reader) {
    const Value source = SourceOf(value);
    // Constants are copied once, and a loop's values stay where its body leaves them.
    if (source.is_argument() ? !is_entry_ : graph_.ConstantOf(source) != nullptr) return;
    if (IsFree(source.node) == IsFree(reader)) return;
    const auto [member, other] =
        IsFree(reader) ? std::pair(reader, source.node) : std::pair(source.node, reader);
    if (!weighed_.emplace(source, groups_.Find(member), IsPinned(other)).second) return;
    Estimate& estimate = EstimateOf(member);
    estimate.gain += IsPinned(other) ? CopyNanos(source) : -CopyNanos(source);
    if (IsPinned(other)) estimate.gpu = graph_.nodes[other].device;
  }

  Graph& graph_;
  const Target& target_;
  const Device& first_gpu_;
  const bool is_entry_;
  const bool is_large_;
  // Each node's GPU kernel. Null for the nodes that stay on the host.
  std::vector<const gpu::GpuKernel*> kernels_;
  std::map<Value, Value> sources_;
  DisjointSets groups_;
  std::map<Variable, int> first_users_;
  std::set<Variable> read_;
  std::set<Variable> written_on_host_;
  std::set<std::tuple<Value, int, bool>> weighed_;
  std::map<int, Estimate> estimates_;
};

}  // namespace

void Place(Module& module, const Target& target, bool is_large) {
  if (!target.has_gpu()) return;
  for (Graph& graph : module.functions)
    Placer(graph, target, /*is_entry=*/&graph == module.functions.data(), is_large).Run();
}

}  // namespace partita
