#include "absl/strings/str_join.h"
#include "server/compiler/plan.h"

namespace partita {

absl::StatusOr<const Device*> Place(const Node& node, const Target& target) {
  if (node.device.empty()) return nullptr;
  ASSIGN_OR_RETURN(const DeviceName wanted, DeviceName::Parse(node.device));
  for (const Device* device : target.devices) {
    if (wanted.Matches(device->name)) return device;
  }
  if (target.soft_placement) return nullptr;
  const auto name_of = [](std::string* out, const Device* device) { *out += device->full_name; };
  return InvalidArgument("it asks for device '", node.device, "', but there is only ",
                         absl::StrJoin(target.devices, ", ", name_of),
                         "; allow_soft_placement would let it run there");
}

}  // namespace partita
