// How a transaction reads and writes variables. All but AssignVariable need the variable to exist.

#ifndef PARTITA_KERNELS_RESOURCES_VARIABLE_H_
#define PARTITA_KERNELS_RESOURCES_VARIABLE_H_

#include <cstdint>
#include <span>

#include "absl/status/statusor.h"
#include "kernels/framework/resource_access.h"
#include "tensor/device_memory.h"
#include "tensor/tensor.h"

namespace partita {

// Returns the variable's dtype and shape, without its elements.
absl::StatusOr<Tensor> DescribeVariable(ResourceAccess& resources, const ResourceHandle& handle);
// Returns the value in host memory, wherever it was assigned.
absl::StatusOr<Tensor> ReadVariable(ResourceAccess& resources, const ResourceHandle& handle);
// Returns the value on the stream's device. A committed value is copied there only once.
absl::StatusOr<Tensor> ReadVariableOn(ResourceAccess& resources, const ResourceHandle& handle,
                                      DeviceStream& stream);
// Whether ReadVariableOn would copy nothing.
absl::StatusOr<bool> IsVariableOn(ResourceAccess& resources, const ResourceHandle& handle,
                                  const DeviceStream& stream);

// Creates the variable if need be. Its shape may change, but not its dtype. The variable stays in
// the memory that the value is in.
absl::Status AssignVariable(ResourceAccess& resources, const ResourceHandle& handle, Tensor value);
// ReadVariable for a kernel that goes on to assign the variable or to fail. If only this call has
// seen the value, the result is its only reference, and so may be updated in place.
absl::StatusOr<Tensor> TakeVariable(ResourceAccess& resources, const ResourceHandle& handle);

// Sparse reads and writes, whose cost is that of their rows alone. Rows are indices along the first
// axis, and must be in range. `values` holds one row for each, in the variable's dtype.
absl::Status ReadVariableRows(ResourceAccess& resources, const ResourceHandle& handle,
                              std::span<const int64_t> rows, Tensor& values);
absl::Status WriteVariableRows(ResourceAccess& resources, const ResourceHandle& handle,
                               std::span<const int64_t> rows, const Tensor& values);

}  // namespace partita

#endif  // PARTITA_KERNELS_RESOURCES_VARIABLE_H_
