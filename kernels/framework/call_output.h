// The ways in which kernels give output to the server, other than as the results of a call.

#ifndef PARTITA_KERNELS_FRAMEWORK_CALL_OUTPUT_H_
#define PARTITA_KERNELS_FRAMEWORK_CALL_OUTPUT_H_

#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "tensor/tensor.h"

namespace partita {

// Takes the tensors that a call sends to its client. One thread at a time.
class Outbox {
 public:
  virtual ~Outbox() = default;

  virtual absl::Status Send(std::string key, Tensor value) = 0;
};

// Takes the text that a call prints. One thread at a time.
class Printer {
 public:
  virtual ~Printer() = default;

  virtual void Print(std::string_view text) = 0;
};

}  // namespace partita

#endif  // PARTITA_KERNELS_FRAMEWORK_CALL_OUTPUT_H_
