#ifndef PARTITA_CLIENT_CPP_INTERNAL_TRACED_H_
#define PARTITA_CLIENT_CPP_INTERNAL_TRACED_H_

#include <atomic>
#include <functional>
#include <memory>
#include <vector>

#include "client/cpp/concrete_function.h"
#include "client/cpp/internal/trace.h"

namespace partita::client::internal {

// What a ConcreteFunction holds.
struct Traced {
  Closure function;
  std::vector<TensorSpec> inputs;
  std::vector<TensorSpec> outputs;
  // The structure of the results. Its arrays are only placeholders.
  Nest results;
  bool replaces = false;

  // These initialise its variables. Running one again changes nothing.
  std::vector<Closure> initializers;
  mutable std::atomic<bool> is_initialized = false;
  // The source locations at which it created unnamed variables.
  std::vector<std::string> fresh_variables;
};

// Returns the start of the function's name, without the hash.
std::string StemOf(const FunctionOptions& options);

// Makes a function of a trace that has had these arguments.
absl::StatusOr<std::shared_ptr<Traced>> FinishFunction(Trace& trace, std::vector<TensorSpec> inputs,
                                                       const Nest& results,
                                                       const FunctionOptions& options,
                                                       bool takes_name);

// Runs `body` on symbols in place of the arrays of `args`.
absl::StatusOr<std::shared_ptr<Traced>> TraceFunction(const std::function<Nest(const Nest&)>& body,
                                                      const Nest& args,
                                                      std::vector<TensorSpec> inputs,
                                                      const FunctionOptions& options,
                                                      bool takes_name);

}  // namespace partita::client::internal

#endif  // PARTITA_CLIENT_CPP_INTERNAL_TRACED_H_
