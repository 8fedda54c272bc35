#ifndef PARTITA_KERNELS_CPU_COMMON_SUB_OP_H_
#define PARTITA_KERNELS_CPU_COMMON_SUB_OP_H_

#include <initializer_list>
#include <memory>
#include <string_view>
#include <vector>

#include "kernels/framework/kernel.h"

namespace partita {

// Another op's CPU kernel, as a part of a kernel that is built from others.
// Copies are cheap, and Run is thread-safe.
class SubOp {
 public:
  // The inputs may be Tensor::Described, except `host` ones. Dtype attributes
  // that `attrs` leaves out are taken from the inputs; the op must have no
  // argument that is a list.
  static absl::StatusOr<SubOp> Bind(std::string_view op, std::vector<Tensor> inputs,
                                    Attrs attrs = {});

  // For an op whose shape rule sets it.
  const Shape& output_shape() const;

  // Gives the first output. Move an input in, and its memory may be reused.
  template <typename... Tensors>
  absl::StatusOr<Tensor> Run(const KernelEnv& env, Tensors... inputs) const {
    return RunOn(env, {&inputs...});
  }

 private:
  struct State;

  absl::StatusOr<Tensor> RunOn(const KernelEnv& env,
                               std::initializer_list<const Tensor*> inputs) const;

  std::shared_ptr<const State> state_;
};

}  // namespace partita

#endif  // PARTITA_KERNELS_CPU_COMMON_SUB_OP_H_
