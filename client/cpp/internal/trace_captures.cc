// Trace's methods for values that come from outside it.

#include "client/cpp/internal/trace.h"
#include "graph/ir/formula.h"

namespace partita::client::internal {

Expr Trace::Refuse(const absl::Status& error) {
  Fail(error);
  return builder_.AddConstant({});
}

Exprs Trace::Use(std::span<const Array> arrays) {
  Exprs exprs;
  for (const Array& array : arrays) exprs.push_back(Use(array));
  return exprs;
}

Expr Trace::Use(const Array& array) {
  const ArrayState& state = array.state();
  if (!array.ok()) return Refuse(array.status());
  if (state.trace.get() == this) return builder_.At(state.symbol);
  if (const auto known = external_values_.find(&state); known != external_values_.end())
    return known->second.second;
  if (array.is_symbolic() && !state.trace->IsOpen()) {
    return Refuse(InvalidArgument("a symbol has outlived its trace, or comes from another thread; ",
                                  "return it from the function or branch that made it"));
  }
  const bool is_constant = state.is_literal && array.dtype() != DType::kResource;
  const Expr expr = is_constant || allowed_stateful_ops_ ? CaptureByValue(array) : Capture(array);
  external_values_.emplace(&state, std::pair(array, expr));
  return expr;
}

Expr Trace::Capture(const Array& array) {
  StoredFunction::InputHint& hint = hints_.emplace_back();
  hint.shape = array.shape();
  if (const std::shared_ptr<const RemoteResource>& resource = array.state().resource) {
    hint.shape = resource->value().shape;
    hint.variable_dtype = resource->value().dtype;
    if (resource->is_named()) hint.default_variable = resource->name();
  }
  const Expr arg = builder_.AddArgument(array.dtype());
  captures_.push_back(array);
  captured_args_.emplace(arg.value().index, array);
  return arg;
}

Expr Trace::CaptureByValue(const Array& array) {
  if (array.is_symbolic()) return Copy({&array, 1})[0];
  builder_.SetOrigin({.name = "Const"}, "");
  if (array.dtype() != DType::kResource) return builder_.AddConstant(array.state().value);

  const std::shared_ptr<const RemoteResource>& resource = array.state().resource;
  if (resource == nullptr || !resource->is_named() || resource->value().dtype == DType::kInvalid)
    return Refuse(InvalidArgument("of resources, only a named variable can be captured by value"));
  Fail(CheckMayCopy("VarHandleOp"));
  builder_.SetOrigin({.name = resource->name()}, "");
  return builder_.Add("VarHandleOp", {},
                      formula::MakeAttrs({{"shared_name", resource->name()},
                                          {"dtype", resource->value().dtype},
                                          {"shape", resource->value().shape}}))[0];
}

absl::Status Trace::CheckMayCopy(std::string_view op) const {
  if (!allowed_stateful_ops_ || allowed_stateful_ops_->contains(std::string(op)))
    return absl::OkStatus();
  return InvalidArgument("capture by value would copy the stateful op ", op,
                         "; add it to allowed_stateful_ops, or pass its result as an argument");
}

void Trace::Substitute(const Array& original, const Array& value) {
  copies_[{original.state().trace, original.state().symbol}] = Use(value).value();
}

absl::Status Trace::CopyNode(const std::shared_ptr<Trace>& source, int index) {
  Node node = source->builder_.graph().nodes[index];
  bool is_stateful = node.callees.empty() && node.Is(kStateful);
  for (int& callee : node.callees) {
    ASSIGN_OR_RETURN(const Definition::Pointer definition, source->functions_.DefinitionOf(callee));
    is_stateful |= definition->exported.is_stateful;
    callee = functions_.Import(definition);
  }
  if (is_stateful) RETURN_IF_ERROR(CheckMayCopy(node.def().name));
  for (Value& input : node.inputs) input = copies_.at({source, input});
  const Exprs outputs = builder_.Add(std::move(node)).all();
  // An output that was substituted stays so.
  for (int i = 0; i < std::ssize(outputs); ++i)
    copies_.emplace(Foreign{source, {.node = index, .index = i}}, outputs[i].value());
  return absl::OkStatus();
}

Exprs Trace::Copy(std::span<const Array> symbols) {
  // By trace and then in program order, which stateful nodes must keep.
  std::set<std::pair<std::shared_ptr<Trace>, int>> nodes;
  std::vector<Foreign> pending;
  for (const Array& symbol : symbols)
    pending.emplace_back(symbol.state().trace, symbol.state().symbol);
  while (!pending.empty()) {
    const auto [source, value] = pending.back();
    pending.pop_back();
    if (copies_.contains({source, value})) continue;
    if (!value.is_argument()) {
      if (!nodes.emplace(source, value.node).second) continue;
      for (const Value input : source->builder_.graph().nodes[value.node].inputs)
        pending.emplace_back(source, input);
    } else if (source->captured_args_.contains(value.index)) {
      const Value captured = Use(source->captured_args_.at(value.index)).value();
      copies_[{source, value}] = captured;
    } else {
      Fail(InvalidArgument("the value depends on argument ", value.index, " of '",
                           source->builder_.graph().name, "', which is not among the inputs"));
    }
  }
  for (const auto& [source, index] : nodes) {
    if (status().ok()) Fail(CopyNode(source, index));
  }
  Exprs copies;
  for (const Array& symbol : symbols) {
    const Foreign original = {symbol.state().trace, symbol.state().symbol};
    copies.push_back(status().ok() ? builder_.At(copies_.at(original)) : Refuse(status()));
  }
  return copies;
}

}  // namespace partita::client::internal
