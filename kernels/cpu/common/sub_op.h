#ifndef PARTITA_KERNELS_CPU_COMMON_SUB_OP_H_
#define PARTITA_KERNELS_CPU_COMMON_SUB_OP_H_

#include <initializer_list>
#include <memory>
#include <string_view>
#include <vector>

#include "kernels/framework/kernel.h"

namespace partita {

// Runs another op's CPU kernel as a step of a composite kernel. Bind it in the factory where the
// shapes are known. Copies are cheap, and Run is thread-safe.
class SubOp {
 public:
  // Only `host` inputs need elements; the others may be Tensor::MetadataOnly. Dtype attributes that
  // `attrs` leaves out are taken from the inputs. The op must have no argument that is a list.
  static absl::StatusOr<SubOp> Bind(std::string_view op, std::vector<Tensor> inputs,
                                    Attrs attrs = {});

  // The shape of the first output, which the op's shape rule must set.
  const Shape& output_shape() const;

  // Returns the first output. If an input is moved in, its buffer may be reused.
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
