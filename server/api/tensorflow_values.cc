#include "server/api/tensorflow_values.h"

#include "formats/tensor/tensor_proto.h"
#include "tensor/heap_guard.h"

namespace partita {
namespace {

std::string NameIn(std::string_view task, const Device& device) {
  return absl::StrCat(task, "/device:", *device.name.type, ":", *device.name.index);
}

}  // namespace

absl::StatusOr<Tensor> DecodeFeed(const tensorflow::TensorProto& proto, Runtime& runtime) {
  return HeapGuard::Throwing([&] { return DecodeTensor(proto, runtime.allocator()); });
}

void DescribeDevices(const DeviceSet& devices, Runtime& runtime, std::string_view task,
                     google::protobuf::RepeatedPtrField<tensorflow::DeviceAttributes>& out) {
  for (const Device* device : devices) {
    tensorflow::DeviceAttributes& attributes = *out.Add();
    attributes.set_name(task.empty() ? device->full_name : NameIn(task, *device));
    attributes.set_device_type(*device->name.type);
    attributes.set_memory_limit(
        static_cast<int64_t>(device->gpu != nullptr ? device->gpu->memory().budget()
                                                    : runtime.devices().host_allocator().budget()));
    if (device->gpu != nullptr) attributes.set_physical_device_desc(device->gpu->description());
    attributes.set_incarnation(device->incarnation);
  }
}

}  // namespace partita
