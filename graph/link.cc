#include "graph/link.h"

#include <map>
#include <set>

#include "absl/strings/numbers.h"
#include "graph/autodiff/symbolic_gradient.h"
#include "graph/blame.h"
#include "graph/body_linker.h"
#include "graph/instantiator.h"
#include "kernels/ops/attr_value.h"

namespace partita {

absl::StatusOr<Value> FindTensor(const StoredGraph& graph, std::string_view name) {
  int index = 0;
  const size_t colon = name.rfind(':');
  const bool has_index = colon != std::string_view::npos &&
                         absl::SimpleAtoi(name.substr(colon + 1), &index) && index >= 0;
  const std::string_view node_name = has_index ? name.substr(0, colon) : name;
  const std::optional<int> node = graph.Find(node_name);
  if (!node) return NotFound("the graph has no node '", node_name, "'");
  return Value{.node = *node, .index = has_index ? index : 0};
}

namespace {

class CutLinker final : public BodyLinker {
 public:
  CutLinker(const StoredGraph& graph, Instantiator& instantiator)
      : BodyLinker(graph, "", {}, instantiator) {}

  absl::StatusOr<Graph> Link(const Cut& cut, const std::vector<DType>& feed_types) {
    for (int i = 0; i < std::ssize(cut.feeds); ++i) {
      ASSIGN_OR_RETURN(const Value tensor, FindTensor(stored(), cut.feeds[i]));
      RETURN_IF_ERROR(CheckFeed(tensor, feed_types[i]));
      RETURN_IF_ERROR(Substitute(tensor, Value::Argument(i), cut.feeds[i]));
    }
    for (const std::string& name : cut.finished) {
      ASSIGN_OR_RETURN(const Value tensor, FindTensor(stored(), name));
      finished_.insert(tensor.node);
    }
    for (const auto& [from, to] : cut.connections) {
      ASSIGN_OR_RETURN(const Value source, FindValue(from));
      ASSIGN_OR_RETURN(const Value tensor, FindTensor(stored(), to));
      RETURN_IF_ERROR(Substitute(tensor, source, to));
    }
    std::vector<Value> results;
    for (const std::string& fetch : cut.fetches) {
      ASSIGN_OR_RETURN(results.emplace_back(), FindValue(fetch));
    }
    for (const std::string& target : cut.targets) {
      ASSIGN_OR_RETURN(const Value tensor, FindTensor(stored(), target));
      if (!IsSupplied(tensor.node)) Require(tensor.node);
    }
    return Finish(feed_types, std::move(results));
  }

 private:
  absl::Status Substitute(Value tensor, Value substitute, std::string_view name) {
    if (!substitutes_.emplace(tensor, substitute).second)
      return InvalidArgument("'", name, "' is fed more than once");
    return absl::OkStatus();
  }

  // A fed node does not run, so it may well be one that cannot.
  absl::Status CheckFeed(Value tensor, DType dtype) {
    const absl::StatusOr<std::vector<Port>> outputs = PeekOutputs(tensor.node);
    if (!outputs.ok()) return absl::OkStatus();
    if (tensor.index >= std::ssize(*outputs))
      return BlameStored(InvalidArgument("it has no output ", tensor.index, " to feed"),
                         tensor.node);
    const DType wanted = (*outputs)[tensor.index].dtype;
    if (wanted != dtype)
      return BlameStored(InvalidArgument("it was fed ", dtype, ", but is ", wanted), tensor.node);
    return absl::OkStatus();
  }

  absl::StatusOr<Value> FindValue(std::string_view name) override {
    ASSIGN_OR_RETURN(const Value tensor, FindTensor(stored(), name));
    const auto substitute = substitutes_.find(tensor);
    if (substitute != substitutes_.end()) return substitute->second;
    return ReachOutput(tensor.node, "", tensor.index);
  }

  bool IsSupplied(int node) const override {
    if (finished_.contains(node)) return true;
    const OpDef* def = FindOp(node);
    return def != nullptr && def->Is(kPlaceholder) &&
           substitutes_.contains({.node = node, .index = 0});
  }

  std::map<Value, Value> substitutes_;
  std::set<int> finished_;
};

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
    // Functions from before control outputs existed rely on this.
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

  // `argument` and `node:output` are all of a list; `:index` after them picks one.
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

// Links instances when they are asked for, since differentiating one asks for others.
class ModuleLinker final : public autodiff::Functions {
 public:
  explicit ModuleLinker(Instantiator& instantiator) : instantiator_(instantiator) {}

  // Links the functions that the entry has asked for, and those that they ask for.
  absl::StatusOr<Module> Complete(absl::StatusOr<Graph> entry) {
    instantiator_.ReportFault(entry.status());
    for (int next = 1; next <= std::ssize(instantiator_.instances()); ++next)
      instantiator_.ReportFault(Get(next).status());
    RETURN_IF_ERROR(instantiator_.status());
    Module module;
    module.functions.push_back(*std::move(entry));
    for (auto& [index, graph] : linked_) module.functions.push_back(*std::move(graph));
    return module;
  }

  absl::StatusOr<const Graph*> Get(int function) override {
    const auto [entry, is_new] = linked_.try_emplace(
        function, InvalidArgument("a function's gradient cannot be part of that function"));
    if (is_new) entry->second = Link(instantiator_.instances()[function - 1]);
    RETURN_IF_ERROR(entry->second.status());
    return &*entry->second;
  }

  int Add(Graph function) override { return instantiator_.AddFunction(std::move(function)); }

  absl::StatusOr<std::optional<int>> FindGradient(int function) override {
    const Instance& instance = instantiator_.instances()[function - 1];
    if (instance.function == nullptr || instance.function->gradient.empty()) return std::nullopt;
    ASSIGN_OR_RETURN(const int gradient, instantiator_.Request({.name = instance.function->gradient,
                                                                .attrs = instance.attrs}));
    return gradient;
  }

 private:
  absl::StatusOr<Graph> Link(const Instance& instance) {
    if (instance.function != nullptr) return FunctionLinker(instance, instantiator_).Link();
    if (!instance.gradient_node) return instance.made;
    absl::StatusOr<Graph> gradient = autodiff::SymbolicGradient(
        instance.made, *instance.gradient_node->operation, differentiator_);
    RETURN_IF_ERROR(Blame(gradient.status(), *instance.gradient_node));
    return gradient;
  }

  Instantiator& instantiator_;
  autodiff::Differentiator differentiator_{*this};
  std::map<int, absl::StatusOr<Graph>> linked_;
};

}  // namespace

absl::StatusOr<Module> LinkCut(const StoredGraph& graph, const Cut& cut,
                               const std::vector<DType>& feed_types, const FunctionLibrary& library,
                               Allocator& allocator) {
  Instantiator instantiator(library, allocator);
  return ModuleLinker(instantiator).Complete(CutLinker(graph, instantiator).Link(cut, feed_types));
}

absl::Status CheckCut(const StoredGraph& graph, const Cut& cut) {
  for (const std::vector<std::string>* names : {&cut.feeds, &cut.fetches, &cut.targets}) {
    for (const std::string& name : *names) RETURN_IF_ERROR(FindTensor(graph, name).status());
  }
  return absl::OkStatus();
}

absl::StatusOr<Module> LinkFunction(const StoredFunction& function, const FunctionLibrary& library,
                                    Allocator& allocator) {
  Instantiator instantiator(library, allocator);
  ASSIGN_OR_RETURN(const Instance entry, Instance::Create(function, {}));
  return ModuleLinker(instantiator).Complete(FunctionLinker(entry, instantiator).Link());
}

}  // namespace partita
