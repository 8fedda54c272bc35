// The libraries' calls as plain loops, written from their documentation. They share no code with
// the CPU's kernels.

#ifndef PARTITA_TESTS_SIMULATOR_PREPARED_CALL_H_
#define PARTITA_TESTS_SIMULATOR_PREPARED_CALL_H_

#include <memory>
#include <span>

#include "kernels/gpu/driver.h"

namespace partita::simulator {

// The host memory behind each of a command's addresses, as whole allocations.
using Operands = std::span<const std::span<std::byte>>;

class PreparedCall : public gpu::PreparedCall {
 public:
  virtual void Run(Operands operands, const gpu::Command& command) const = 0;
};

// These abort on a call that the library would refuse.
std::shared_ptr<const gpu::PreparedCall> Prepare(const gpu::GemmCall& call);
std::shared_ptr<const gpu::PreparedCall> Prepare(const gpu::ConvolutionCall& call);
std::shared_ptr<const gpu::PreparedCall> Prepare(const gpu::PoolingCall& call);
std::shared_ptr<const gpu::PreparedCall> Prepare(const gpu::BatchNormCall& call);

}  // namespace partita::simulator

#endif  // PARTITA_TESTS_SIMULATOR_PREPARED_CALL_H_
