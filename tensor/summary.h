#ifndef PARTITA_TENSOR_SUMMARY_H_
#define PARTITA_TENSOR_SUMMARY_H_

#include <cstdint>
#include <string>

#include "tensor/tensor.h"

namespace partita {

// One element as text. Floats take the fewest digits that read back exactly;
// strings are quoted and escaped.
std::string ElementToString(const Tensor& tensor, int64_t index);

// The elements in nested brackets, ending in "..." after `limit` of them.
std::string Summarize(const Tensor& tensor, int64_t limit);

}  // namespace partita

#endif  // PARTITA_TENSOR_SUMMARY_H_
