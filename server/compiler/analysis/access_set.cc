#include "server/compiler/analysis/access_set.h"

#include <algorithm>
#include <set>

#include "kernels/framework/kernel.h"

namespace partita {
namespace {

// Beyond these limits the access set is left incomplete. That is safe, since a transaction that
// meets an unclaimed resource claims it then.
constexpr int kMaxDepth = 64;
constexpr size_t kMaxSources = 64;

// The source of a handle, or of a handle inside a variant: a constant, or else an argument.
struct Source {
  friend auto operator<=>(const Source&, const Source&) = default;

  const Tensor* constant = nullptr;
  int argument = -1;
};
using Sources = std::set<Source>;

// What a function does with handles, in terms of its own constants and arguments.
struct Summary {
  // The sources that it accesses, and whether it writes each.
  std::map<Source, bool> uses;
  std::vector<Sources> results;
};

void AddSources(const Sources& more, Sources& sources) {
  if (sources.size() < kMaxSources) sources.insert(more.begin(), more.end());
}

class HandleFlowAnalysis {
 public:
  HandleFlowAnalysis(const Module& module, const EffectAnalysis& effects)
      : module_(module), effects_(effects), summaries_(module.functions.size()) {}

  const Summary& Summarize(int index, int depth) {
    if (summaries_[index]) return *summaries_[index];
    const Graph& graph = module_.functions[index];
    // A recursive call sees this empty summary.
    summaries_[index] = Summary{.results = std::vector<Sources>(graph.results.size())};
    if (depth > kMaxDepth) return *summaries_[index];

    Summary summary;
    std::map<Value, Sources> flow;
    const auto sources_of = [&](const std::vector<Value>& values) {
      std::vector<Sources> sources(values.size());
      for (size_t i = 0; i < values.size(); ++i) {
        if (!CanHoldHandles(graph.TypeOf(values[i]))) continue;
        const Tensor* constant = graph.ConstantOf(values[i]);
        if (values[i].is_argument()) {
          sources[i] = {{.argument = values[i].index}};
        } else if (constant == nullptr) {
          sources[i] = flow[values[i]];
        } else if (constant->dtype() == DType::kResource) {
          sources[i] = {{.constant = constant}};
        }
      }
      return sources;
    };
    for (int position = 0; position < std::ssize(graph.nodes); ++position) {
      const Node& node = graph.nodes[position];
      const std::vector<Sources> inputs = sources_of(node.inputs);
      const std::vector<Sources> outputs = node.callees.empty()
                                               ? VisitOp(node, inputs, summary)
                                               : VisitCallees(node, inputs, depth, summary);
      for (int i = 0; i < std::ssize(outputs); ++i) {
        if (!outputs[i].empty()) flow[{.node = position, .index = i}] = outputs[i];
      }
    }
    summary.results = sources_of(graph.results);
    return *(summaries_[index] = std::move(summary));
  }

 private:
  std::vector<Sources> VisitOp(const Node& node, const std::vector<Sources>& inputs,
                               Summary& summary) const {
    const Effects effects = effects_.Of(node);
    const KernelFunction* function = node.operation->function.get();
    if (effects.uses == EffectScope::kNone && function == nullptr) {
      Sources all;
      for (const Sources& input : inputs) AddSources(input, all);
      std::vector<Sources> outputs(node.num_outputs(), all);
      return outputs;
    }
    // A resource that a dataset's function captures counts as accessed by the node that captures
    // it.
    for (size_t i = 0; i < inputs.size(); ++i) {
      const bool is_handle = node.operation->inputs[i].dtype == DType::kResource;
      const bool writes = function != nullptr ? function->MayWrite()
                                              : is_handle && effects.writes != EffectScope::kNone;
      for (const Source& source : inputs[i]) summary.uses[source] |= writes;
    }
    return {};
  }

  std::vector<Sources> VisitCallees(const Node& node, const std::vector<Sources>& inputs, int depth,
                                    Summary& summary) {
    const int first_arg = node.Is(kIf) || node.Is(kCase) ? 1 : 0;
    const auto in_caller = [&](const Source& source) {
      return source.constant != nullptr ? Sources{source} : inputs[first_arg + source.argument];
    };
    // A loop that never runs gives back its inputs.
    std::vector<Sources> outputs =
        node.Is(kWhile) ? inputs : std::vector<Sources>(node.num_outputs());
    for (const int callee : node.callees) {
      const Summary& inner = Summarize(callee, depth + 1);
      for (const auto& [source, writes] : inner.uses) {
        for (const Source& outer : in_caller(source)) summary.uses[outer] |= writes;
      }
      for (size_t i = 0; i < std::min(outputs.size(), inner.results.size()); ++i) {
        for (const Source& source : inner.results[i]) AddSources(in_caller(source), outputs[i]);
      }
    }
    return outputs;
  }

  const Module& module_;
  const EffectAnalysis& effects_;
  std::vector<std::optional<Summary>> summaries_;
};

}  // namespace

const Resource* TargetOf(const Tensor& handle) {
  const bool is_one = handle.dtype() == DType::kResource && handle.size() == 1;
  return is_one ? handle.scalar<ResourceHandle>().target.get() : nullptr;
}

AccessSet FindAccessSet(const Module& module) {
  AccessSet access_set{.effects = EffectAnalysis(module)};
  const Graph& entry = module.functions[0];
  access_set.writes = access_set.effects.MayWrite(entry);
  HandleFlowAnalysis analysis(module, access_set.effects);
  std::map<const Resource*, size_t> use_of_target;
  for (const auto& [source, writes] : analysis.Summarize(0, 0).uses) {
    if (source.argument >= 0 && entry.arg_types[source.argument] != DType::kResource) continue;
    if (const Resource* target =
            source.constant != nullptr ? TargetOf(*source.constant) : nullptr) {
      const auto [use, is_new] = use_of_target.emplace(target, access_set.uses.size());
      if (!is_new) {
        access_set.uses[use->second].writes |= writes;
        continue;
      }
    }
    access_set.uses.push_back({.handle = source.constant != nullptr ? *source.constant : Tensor(),
                               .argument = source.argument,
                               .writes = writes});
  }
  return access_set;
}

}  // namespace partita
