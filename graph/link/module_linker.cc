#include "graph/link/module_linker.h"

#include "absl/strings/numbers.h"
#include "graph/autodiff/symbolic_gradient.h"
#include "graph/ir/node_errors.h"
#include "graph/link/body_linker.h"
#include "kernels/framework/attr_value.h"

namespace partita {
namespace {

class FunctionLinker final : public BodyLinker {
 public:
  FunctionLinker(const Instance& instance, Instantiator& instantiator)
      : BodyLinker(instance.function->body, instance.function->name(), instance.attrs,
                   instantiator),
        instance_(instance) {
    for (int i = 0; i < std::ssize(instance.inputs); ++i)
      args_[instance.inputs[i].arg->name].push_back(i);
  }

  absl::StatusOr<Graph> Link() {
    const StoredFunction& function = *instance_.function;
    std::vector<Value> results;
    std::map<const ArgDef*, int> next_of_list;
    for (const Port& output : instance_.outputs) {
      const absl::StatusOr<Value> result = FindResult(output, next_of_list[output.arg]++);
      RETURN_IF_ERROR(WithContext(result.status(), "output '", output.arg->name, "' of function '",
                                  function.name(), "'"));
      results.push_back(*result);
    }
    for (const std::string& name : function.control_returns) {
      const std::optional<int> node = stored().Find(name);
      if (!node)
        return InvalidArgument("function '", function.name(), "' lists a control output '", name,
                               "' that it does not have");
      Require(*node);
    }
    // Every node with an effect runs, since old FunctionDefs have no control outputs to say so.
    for (int node = 0; node < stored().size(); ++node) {
      const OpDef* def = FindOp(node);
      if (def != nullptr && def->Is(kHasEffect)) Require(node);
    }
    ASSIGN_OR_RETURN(Graph graph, Finish(DTypesOf(instance_.inputs), std::move(results)));
    for (size_t i = 0; i < graph.results.size(); ++i) {
      const Port& output = instance_.outputs[i];
      if (graph.TypeOf(graph.results[i]) != output.dtype) {
        return InvalidArgument("output '", output.arg->name, "' of function '", function.name(),
                               "' is declared ", output.dtype, ", but is ",
                               graph.TypeOf(graph.results[i]));
      }
    }
    return graph;
  }

 private:
  absl::StatusOr<Value> FindResult(const Port& output, int position) {
    const auto tensor = instance_.function->returns.find(output.arg->name);
    if (tensor == instance_.function->returns.end())
      return InvalidArgument("nothing is returned for it");
    ASSIGN_OR_RETURN(const std::vector<Value> values, FindValues(tensor->second));
    if (position < std::ssize(values)) return values[position];
    if (has_failed()) return Value();
    return InvalidArgument("'", tensor->second, "' has too few tensors");
  }

  absl::StatusOr<Value> FindValue(std::string_view name) override {
    ASSIGN_OR_RETURN(const std::vector<Value> values, FindValues(name));
    if (values.size() != 1) return InvalidArgument("'", name, "' is not one tensor");
    return values[0];
  }

  // The names `argument` and `node:output` mean a whole list of tensors, and a further `:index`
  // picks one of them.
  absl::StatusOr<std::vector<Value>> FindValues(std::string_view name) override {
    std::string_view list_name = name;
    int index = -1;
    const size_t colon = name.rfind(':');
    if (colon != std::string_view::npos && absl::SimpleAtoi(name.substr(colon + 1), &index) &&
        index >= 0) {
      list_name = name.substr(0, colon);
    } else {
      index = -1;
    }
    if (const auto arg = args_.find(list_name); arg != args_.end()) {
      std::vector<Value> values;
      for (const int position : arg->second) values.push_back(Value::Argument(position));
      if (index >= std::ssize(values))
        return InvalidArgument("argument '", list_name, "' has no tensor ", index);
      return index < 0 ? values : std::vector{values[index]};
    }
    const size_t split = list_name.rfind(':');
    const std::optional<int> node = stored().Find(list_name.substr(0, split));
    if (!node)
      return InvalidArgument("the function has no argument or node '", list_name.substr(0, split),
                             "'");
    if (split == std::string_view::npos)
      return InvalidArgument("'", name, "' must be written as node:output:index");
    if (index < 0) return ReachOutputs(*node, list_name.substr(split + 1));
    ASSIGN_OR_RETURN(const Value value, ReachOutput(*node, list_name.substr(split + 1), index));
    return std::vector{value};
  }

  bool IsArgument(std::string_view name) const override { return args_.contains(name); }

  const Instance& instance_;
  std::map<std::string_view, std::vector<int>> args_;
};

}  // namespace

absl::StatusOr<Graph> LinkInstance(const Instance& instance, Instantiator& instantiator) {
  return FunctionLinker(instance, instantiator).Link();
}

absl::StatusOr<Module> LinkModule(const StoredFunction& function, Instantiator& instantiator) {
  ASSIGN_OR_RETURN(const Instance entry, Instance::Create(function, {}));
  return ModuleLinker(instantiator).Complete(LinkInstance(entry, instantiator));
}

absl::Status ModuleLinker::LinkAll() {
  for (int next = 1; next <= std::ssize(instantiator_.instances()); ++next)
    instantiator_.ReportFault(Get(next).status());
  return instantiator_.status();
}

absl::StatusOr<Module> ModuleLinker::Complete(absl::StatusOr<Graph> entry) {
  instantiator_.ReportFault(entry.status());
  RETURN_IF_ERROR(LinkAll());
  Module module;
  module.functions.push_back(*std::move(entry));
  for (auto& [index, graph] : linked_) module.functions.push_back(*std::move(graph));
  return module;
}

absl::StatusOr<const Graph*> ModuleLinker::Get(int function) {
  const auto [entry, is_new] = linked_.try_emplace(
      function, InvalidArgument("a function's gradient cannot be part of that function"));
  if (is_new) entry->second = Link(instantiator_.instances()[function - 1]);
  RETURN_IF_ERROR(entry->second.status());
  return &*entry->second;
}

int ModuleLinker::Add(Graph function) { return instantiator_.AddFunction(std::move(function)); }

absl::StatusOr<std::optional<int>> ModuleLinker::FindGradient(int function) {
  const Instance& instance = instantiator_.instances()[function - 1];
  if (instance.function == nullptr || instance.function->gradient.empty()) return std::nullopt;
  ASSIGN_OR_RETURN(const int gradient, instantiator_.Request({.name = instance.function->gradient,
                                                              .attrs = instance.attrs}));
  return gradient;
}

absl::StatusOr<Graph> ModuleLinker::Link(const Instance& instance) {
  if (instance.function != nullptr) return LinkInstance(instance, instantiator_);
  if (!instance.gradient_node) return instance.made;
  absl::StatusOr<Graph> gradient = autodiff::SymbolicGradient(
      instance.made, *instance.gradient_node->operation, differentiator_);
  RETURN_IF_ERROR(WithNodeContext(gradient.status(), *instance.gradient_node));
  return gradient;
}

}  // namespace partita
