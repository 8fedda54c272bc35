// Functions and the resources that they need, which are stored together in one commit.

#ifndef PARTITA_SERVER_RUNTIME_DEPLOYMENT_H_
#define PARTITA_SERVER_RUNTIME_DEPLOYMENT_H_

#include <string>
#include <vector>

#include "server/runtime/function_registry.h"
#include "server/runtime/uploads.h"

namespace partita {

struct Deployment {
  // A variable or a table.
  struct Requirement {
    std::string name;
    // For a table, this is the dtype of its values.
    DType dtype = DType::kInvalid;
    PartialShape shape;
    // Valid only for a table.
    DType key_dtype = DType::kInvalid;
  };
  struct Outcome {
    LibraryChange functions;
    // The resources that take their values from the upload.
    std::vector<std::string> uploaded;
  };

  std::string container;
  LibraryEdit functions;
  std::vector<Requirement> resources;
  // If this is false, a resource that is already stored is kept, and must fit its requirement.
  bool overwrite = false;
};

// A dry run: returns what Deploy would do, and changes nothing.
absl::StatusOr<Deployment::Outcome> PlanDeployment(Runtime& runtime,
                                                   const FunctionRegistry& registry,
                                                   const Deployment& deployment,
                                                   const CallContext& context);

// Applies the deployment atomically, both for concurrent calls and on disk. Returns once it is
// stored.
absl::StatusOr<Deployment::Outcome> Deploy(Runtime& runtime, FunctionRegistry& registry,
                                           const Deployment& deployment, Uploads::Tensors values,
                                           const CallContext& context);

}  // namespace partita

#endif  // PARTITA_SERVER_RUNTIME_DEPLOYMENT_H_
