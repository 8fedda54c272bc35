#ifndef PARTITA_CLIENT_CPP_INTERNAL_TRACE_H_
#define PARTITA_CLIENT_CPP_INTERNAL_TRACE_H_

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "client/cpp/internal/array_state.h"
#include "client/cpp/internal/function_table.h"
#include "graph/ir/builder.h"

namespace partita::client::internal {

// A function's definition, and the captured values that its callers pass after the arguments.
struct Closure {
  Definition::Pointer definition;
  std::vector<Array> captures;
};

// Collects the first error of this thread's ops outside a trace, even if nobody checks its Array.
class ErrorWatch {
 public:
  ErrorWatch();
  ErrorWatch(const ErrorWatch&) = delete;
  ErrorWatch& operator=(const ErrorWatch&) = delete;
  ~ErrorWatch();

  // Fails the current trace, or else tells the innermost watch.
  static void Report(const absl::Status& status);
  const absl::Status& status() const { return status_; }

 private:
  ErrorWatch* outer_;
  absl::Status status_;
};

// A graph that is being recorded by running the user's C++ code on symbols. It belongs to one
// thread.
class Trace : public std::enable_shared_from_this<Trace> {
 public:
  // While a Scope lives, ops are added to its trace. If the trace is null, they run on the daemon.
  class Scope {
   public:
    explicit Scope(Trace* trace);
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope();

   private:
    Trace* trace_;
    Trace* outer_;
  };

  // Null outside a trace.
  static Trace* Current();
  // If `allowed_stateful_ops` is given, the trace captures by value.
  static std::shared_ptr<Trace> Create(
      std::string name, std::optional<std::set<std::string>> allowed_stateful_ops = std::nullopt);

  // Whether the trace has an open scope on this thread, so that its symbols may be used.
  bool IsOpen() const;
  const absl::Status& status() const { return builder_.status(); }
  void Fail(const absl::Status& status) { builder_.Fail(status); }

  // All arguments must be added before anything is captured.
  std::vector<Array> AddArguments(std::span<const TensorSpec> specs);
  // Returns the array as a value of this graph, and captures it if it comes from outside.
  Expr Use(const Array& array);
  Exprs Use(std::span<const Array> arrays);
  const std::vector<Array>& captures() const { return captures_; }
  Array Wrap(Expr expr, PartialShape shape);

  absl::StatusOr<std::vector<Array>> AddOp(std::string_view op, std::span<const Array> inputs,
                                           const Attrs& attrs);
  absl::StatusOr<std::vector<Array>> AddCaller(std::string_view op, std::span<const Array> inputs,
                                               const std::vector<Definition::Pointer>& callees,
                                               std::span<const TensorSpec> results);
  // A gradient is empty if the target does not depend on its source.
  Exprs AddGradients(const Array& target, const Array& seed, std::span<const Array> sources);

  // Marks the last node as one that initialises a variable. It is lifted out of the function.
  void MarkInitializer();
  // Makes another trace's initializer, which may be empty, part of this trace's.
  void AddInitializer(const Closure& initializer, std::span<const Array> args);
  // Tells every open trace that a variable with no name was made, and where.
  static void NoteFreshVariable(const std::string& place);
  const std::vector<std::string>& fresh_variables() const { return fresh_variables_; }

  // Makes Copy use `value` in place of `original`, which is a symbol of another trace.
  void Substitute(const Array& original, const Array& value);
  // Copies the nodes that symbols of other traces need.
  Exprs Copy(std::span<const Array> symbols);

  // Makes a function of the nodes that the results need, and of those with effects.
  absl::StatusOr<Closure> Finish(std::span<const Array> results, FunctionHeader header = {},
                                 Definition::Pointer gradient = nullptr);
  // Makes a function of the initializer nodes, with the same arguments. It is empty if there is
  // nothing to initialise.
  absl::StatusOr<Closure> FinishInitializer();

 private:
  using Foreign = std::pair<std::shared_ptr<Trace>, Value>;

  Trace(std::string name, std::optional<std::set<std::string>> allowed_stateful_ops);

  Expr Refuse(const absl::Status& error);
  Expr Capture(const Array& array);
  Expr CaptureByValue(const Array& array);
  absl::Status CopyNode(const std::shared_ptr<Trace>& source, int index);
  absl::Status CheckMayCopy(std::string_view op) const;
  absl::StatusOr<bool> HasEffect(const Node& node);
  absl::StatusOr<Closure> Define(std::vector<Value> results, const std::set<int>& roots,
                                 FunctionHeader header, Definition::Pointer gradient);

  GraphBuilder builder_;
  FunctionTable functions_;
  autodiff::Differentiator differentiator_{functions_};
  const std::optional<std::set<std::string>> allowed_stateful_ops_;

  // Indexed by argument.
  std::vector<StoredFunction::InputHint> hints_;
  std::map<int, Array> captured_args_;
  std::vector<Array> captures_;
  // What each array from outside has become in this graph. The array is kept alive, so that its
  // address is not reused.
  std::map<const ArrayState*, std::pair<Array, Expr>> external_values_;
  std::map<Foreign, Value> copies_;

  std::set<int> initializers_;
  std::vector<std::string> fresh_variables_;
};

}  // namespace partita::client::internal

#endif  // PARTITA_CLIENT_CPP_INTERNAL_TRACE_H_
