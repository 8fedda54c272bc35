// Conversions that the session and eager adapters share.

#ifndef PARTITA_SERVER_API_TENSORFLOW_VALUES_H_
#define PARTITA_SERVER_API_TENSORFLOW_VALUES_H_

#include <string_view>

#include "compat/master.pb.h"
#include "server/runtime/runtime.h"

namespace partita {

absl::StatusOr<Tensor> DecodeFeed(const tensorflow::TensorProto& proto, Runtime& runtime);

// Names the devices as parts of `task`, such as "/job:worker/replica:0/task:0". If `task` is empty,
// they keep their own names.
void DescribeDevices(const DeviceSet& devices, Runtime& runtime, std::string_view task,
                     google::protobuf::RepeatedPtrField<tensorflow::DeviceAttributes>& out);

}  // namespace partita

#endif  // PARTITA_SERVER_API_TENSORFLOW_VALUES_H_
