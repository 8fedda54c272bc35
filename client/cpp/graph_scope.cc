#include "client/cpp/graph_scope.h"

#include <set>

#include "client/cpp/internal/traced.h"

namespace partita::client {
namespace {

using internal::Trace;

absl::Status CheckEndpoints(const std::vector<Array>& inputs, const std::vector<Array>& outputs) {
  std::set<const Trace*> graphs;
  for (const std::vector<Array>* side : {&inputs, &outputs}) {
    RETURN_IF_ERROR(internal::FirstError(*side));
    for (const Array& array : *side) graphs.insert(array.state().trace.get());
  }
  if (graphs.size() > 1 || graphs.contains(nullptr))
    return InvalidArgument("the inputs and outputs must all be symbols of one graph");
  std::set<Value> distinct;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!distinct.insert(inputs[i].state().symbol).second)
      return InvalidArgument("input ", i, " repeats an earlier one");
  }
  return absl::OkStatus();
}

}  // namespace

struct GraphScope::Recording {
  std::shared_ptr<Trace> trace = Trace::Create("graph");
  Trace::Scope scope{trace.get()};
};

GraphScope::GraphScope() : recording_(std::make_unique<Recording>()) {}
GraphScope::~GraphScope() = default;

Array GraphScope::Placeholder(const TensorSpec& spec) {
  return recording_->trace->AddArguments({&spec, 1})[0];
}

absl::StatusOr<ConcreteFunction> GraphToFunctionDef(const std::vector<Array>& inputs,
                                                    const std::vector<Array>& outputs,
                                                    const FunctionOptions& options) {
  RETURN_IF_ERROR(CheckEndpoints(inputs, outputs));
  const auto copy = [&](const Nest& args) {
    Trace& trace = *Trace::Current();
    for (size_t i = 0; i < inputs.size(); ++i) trace.Substitute(inputs[i], args[i].array());
    const Exprs copies = trace.Copy(outputs);
    std::vector<Array> results;
    results.reserve(outputs.size());
    for (size_t i = 0; i < outputs.size(); ++i)
      results.push_back(trace.Wrap(copies[i], outputs[i].shape()));
    return ToNest(results);
  };
  ASSIGN_OR_RETURN(std::shared_ptr<internal::Traced> traced,
                   internal::TraceFunction(copy, ToNest(inputs), internal::SpecsOf(inputs), options,
                                           /*takes_name=*/true));
  return ConcreteFunction(std::move(traced));
}

}  // namespace partita::client
