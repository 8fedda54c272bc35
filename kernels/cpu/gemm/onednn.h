// Runs oneDNN's primitives on our threads and in our memory.

#ifndef PARTITA_KERNELS_CPU_GEMM_ONEDNN_H_
#define PARTITA_KERNELS_CPU_GEMM_ONEDNN_H_

#include <cstdint>
#include <initializer_list>
#include <memory>
#include <optional>

#include "absl/functional/function_ref.h"
#include "kernels/framework/kernel.h"

// NOLINTBEGIN(readability-identifier-naming)
namespace dnnl {
struct engine;
struct primitive_attr;
struct primitive_desc;
}  // namespace dnnl
// NOLINTEND(readability-identifier-naming)

namespace partita {

// A oneDNN primitive, which is code that oneDNN has generated for one shape. Copies are cheap, and
// Run is thread-safe.
class DnnPrimitive {
 public:
  using Describe =
      absl::FunctionRef<dnnl::primitive_desc(const dnnl::engine&, const dnnl::primitive_attr&)>;

  struct Argument {
    int role;  // DNNL_ARG_SRC and so on.
    const void* data;
  };

  // Returns nullopt if `describe` throws, or if oneDNN has only its slow reference code
  // for the case. Callers have a kernel of their own to fall back on.
  static std::optional<DnnPrimitive> Create(Describe describe);

  absl::Status Run(const KernelEnv& env, std::initializer_list<Argument> arguments) const;

 private:
  struct State;

  std::shared_ptr<const State> state_;
};

}  // namespace partita

#endif  // PARTITA_KERNELS_CPU_GEMM_ONEDNN_H_
