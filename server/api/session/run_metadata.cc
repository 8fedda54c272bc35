#include "server/api/session/run_metadata.h"

#include <map>

#include "absl/strings/str_cat.h"
#include "formats/io/bytes.h"

namespace partita {

namespace tf = tensorflow;

void EncodeTrace(const Trace& trace, tf::RunMetadata& metadata) {
  std::map<std::string_view, tf::DeviceStepStats*> by_device;
  for (const Trace::Event& event : trace.events) {
    tf::DeviceStepStats*& device = by_device[event.device];
    if (device == nullptr) {
      device = metadata.mutable_step_stats()->add_dev_stats();
      device->set_device(event.device);
    }
    tf::NodeExecStats& stats = *device->add_node_stats();
    stats.set_node_name(event.node);
    stats.set_timeline_label(absl::StrCat(event.node, " = ", event.op, "()"));
    stats.set_all_start_micros(event.start_nanos / 1000);
    stats.set_op_end_rel_micros(event.duration_nanos / 1000);
    stats.set_all_end_rel_micros(event.duration_nanos / 1000);
    stats.set_all_start_nanos(event.start_nanos);
    stats.set_op_end_rel_nanos(event.duration_nanos);
    stats.set_all_end_rel_nanos(event.duration_nanos);
  }
}

void EncodePartitions(const Program& program, tf::RunMetadata& metadata) {
  std::map<const Device*, tf::GraphDef*> by_device;
  for (const std::shared_ptr<const Plan>& plan : program.plans) {
    for (const Step& step : plan->steps) {
      tf::GraphDef*& graph = by_device[step.device];
      if (graph == nullptr) graph = metadata.add_partition_graphs();
      const auto add = [&](const Origin& origin, const OpDef& def) {
        tf::NodeDef& node = *graph->add_node();
        node.set_name(EscapeInvalidUtf8(origin.Path()));
        node.set_op(def.name);
        node.set_device(step.device->full_name);
      };
      for (const OriginalOp& node : step.original_ops) add(*node.origin, *node.def);
      if (step.original_ops.empty()) add(*step.origin, *step.operation->def);
    }
  }
}

}  // namespace partita
