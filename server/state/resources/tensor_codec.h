// How tensors of every dtype are encoded in records. See docs/storage-format.md.

#ifndef PARTITA_SERVER_STATE_RESOURCES_TENSOR_CODEC_H_
#define PARTITA_SERVER_STATE_RESOURCES_TENSOR_CODEC_H_

#include "server/state/storage/record.h"
#include "tensor/tensor.h"

namespace partita {

void WriteDims(std::span<const int64_t> dims, RecordWriter& out);
absl::StatusOr<Shape> ReadShape(RecordReader& in);
absl::StatusOr<DType> ReadDType(RecordReader& in);

// The tensor may be invalid, as a list's unset item is. A handle is stored by
// its name, so one to an anonymous resource comes back pointing at nothing.
void WriteTensor(const Tensor& tensor, RecordWriter& out);
absl::StatusOr<Tensor> ReadTensor(RecordReader& in, Allocator& allocator);

}  // namespace partita

#endif  // PARTITA_SERVER_STATE_RESOURCES_TENSOR_CODEC_H_
