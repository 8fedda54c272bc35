#include "server/api/eager/eager_queue.h"

#include "formats/io/bytes.h"
#include "formats/tensor/tensor_proto.h"
#include "google/protobuf/wire_format_lite.h"
#include "graph/import/client_rewrites.h"
#include "graph/import/import.h"
#include "server/api/tensorflow_values.h"

namespace partita {
namespace {

namespace tf = tensorflow;
using tf::eager::QueueItem;

absl::Status IsElsewhere(std::string_view what, std::string_view device, std::string_view task) {
  return Unimplemented(
      what, " is on ", device,
      ", and the daemon fetches nothing from other machines. Make it within `with tf.device('",
      task, "/device:CPU:0')`, or pass its value instead");
}

// Returns a cache key that tells apart operations of the same name. The attributes are sorted,
// since a map's order changes from message to message.
std::string VariantOf(const tf::eager::Operation& operation) {
  absl::InlinedVector<const google::protobuf::MapPair<std::string, tf::AttrValue>*, 8> attrs;
  for (const auto& attr : operation.attrs()) attrs.push_back(&attr);
  std::ranges::sort(attrs, {}, [](const auto* attr) -> const std::string& { return attr->first; });
  std::string variant;
  const auto append = [&](std::string_view bytes) {
    AppendVarint(bytes.size(), variant);
    variant += bytes;
  };
  append(operation.device());
  for (const auto* attr : attrs) {
    append(attr->first);
    append(attr->second.SerializeAsString());
  }
  return variant;
}

StoredGraph::Nodes NodesOf(const tf::eager::Operation& operation) {
  StoredGraph::Nodes nodes;
  tf::NodeDef node;
  for (int i = 0; i < operation.op_inputs_size(); ++i) {
    tf::NodeDef input;
    input.set_name(absl::StrCat("input ", i));
    node.add_input(input.name());
    nodes.push_back(std::make_unique<StoredNode>(std::move(input)));
  }
  node.set_name(operation.name());
  node.set_op(operation.name());
  node.set_device(operation.device());
  *node.mutable_attr() = operation.attrs();
  UndoClientRewrites(node);
  // A call from the CPU leaves a function's nodes free to go to a GPU, as in TensorFlow.
  if (operation.is_function() && node.device().ends_with("CPU:0")) node.clear_device();
  nodes.push_back(std::make_unique<StoredNode>(std::move(node)));
  return nodes;
}

}  // namespace

bool IsRelease(int item_case) {
  return item_case == QueueItem::kHandleToDecref || item_case == QueueItem::kRemoveFunction ||
         item_case == QueueItem::kCleanupFunction;
}

bool HasOnlyReleases(google::protobuf::io::CodedInputStream& request) {
  using Wire = google::protobuf::internal::WireFormatLite;
  constexpr uint32_t kItemTag =
      Wire::MakeTag(tf::eager::EnqueueRequest::kQueueFieldNumber, Wire::WIRETYPE_LENGTH_DELIMITED);
  while (const uint32_t tag = request.ReadTag()) {
    if (tag != kItemTag) {
      if (!Wire::SkipField(&request, tag)) return false;
      continue;
    }
    const auto limit = request.ReadLengthAndPushLimit();
    // An item may have several fields, of which the last counts.
    while (const uint32_t field = request.ReadTag()) {
      if (!IsRelease(Wire::GetTagFieldNumber(field)) || !Wire::SkipField(&request, field))
        return false;
    }
    if (!request.CheckEntireMessageConsumedAndPopLimit(limit)) return false;
  }
  return request.ConsumedEntireMessage();
}

absl::Status EagerQueue::Perform(QueueItem& item, tf::eager::QueueResponse& response) {
  switch (item.item_case()) {
    case QueueItem::kOperation:
      context_.NoteQueuedOp(item.operation().id());
      return Execute(item.operation(), {}, context_.own_step(), response);
    case QueueItem::kSendTensor:
      for (int i = 0; i < item.send_tensor().tensors_size(); ++i) {
        ASSIGN_OR_RETURN(Tensor value, Receive(item.send_tensor().tensors(i)));
        context_.Keep({item.send_tensor().op_id(), i}, std::move(value));
      }
      return absl::OkStatus();
    // A client also releases the outputs of ops that have failed.
    case QueueItem::kHandleToDecref:
      context_.Release({item.handle_to_decref().op_id(), item.handle_to_decref().output_num()});
      return absl::OkStatus();
    case QueueItem::kRegisterFunction:
      return Register(*item.mutable_register_function());
    case QueueItem::kRemoveFunction:
      context_.Remove(item.remove_function().function_name());
      return absl::OkStatus();
    case QueueItem::kCleanupFunction:
      context_.DropStep(item.cleanup_function().step_id());
      return absl::OkStatus();
    // Items run in order, so all earlier ones have finished.
    case QueueItem::kSyncRemoteExecutorForStream:
      return absl::OkStatus();
    default:
      return Unimplemented("this kind of item, such as a packed variable, is not supported");
  }
}

absl::Status EagerQueue::Register(tf::eager::RegisterFunctionOp& item) {
  const std::string name = item.function_def().signature().name();
  tf::GraphDef graph;
  auto& functions = *graph.mutable_library()->mutable_function();
  graph.mutable_library()->Swap(item.mutable_library());
  functions.erase(
      std::remove_if(functions.begin(), functions.end(),
                     [&](const tf::FunctionDef& each) { return each.signature().name() == name; }),
      functions.end());
  functions.Add(std::move(*item.mutable_function_def()));
  for (tf::FunctionDef& function : functions) UndoClientRewrites(function);
  ASSIGN_OR_RETURN(ImportedGraph imported, ImportGraph(std::move(graph), runtime_.allocator()));
  const auto function = imported.functions.extract(name);
  return context_.Register(function.mapped(), std::move(imported.functions));
}

absl::StatusOr<Tensor> EagerQueue::Receive(const tf::TensorProto& proto) const {
  // A handle or variant gets a placeholder, and the op that uses it fails. If sending it failed
  // instead, the client would lose the error's message.
  if (proto.dtype() == tf::DT_RESOURCE || proto.dtype() == tf::DT_VARIANT)
    return Tensor::MetadataOnly(static_cast<DType>(proto.dtype()), {});
  return DecodeFeed(proto, runtime_);
}

absl::StatusOr<Tensor> EagerQueue::Find(const tf::eager::RemoteTensorHandle& handle) const {
  if (Tensor value = context_.Find({handle.op_id(), handle.output_num()}); value.valid())
    return value;
  if (!handle.device().empty() && !handle.device().starts_with(context_.task() + "/"))
    return IsElsewhere("an input", handle.device(), context_.task());
  return InvalidArgument("output ", handle.output_num(), " of op ", handle.op_id(),
                         " does not exist: that op failed, or the output was released");
}

absl::Status EagerQueue::Execute(const tf::eager::Operation& operation, std::span<const int> places,
                                 Rendezvous::Step& step, tf::eager::QueueResponse& response) {
  std::vector<Tensor> inputs;
  inputs.reserve(operation.op_inputs_size());
  for (const tf::eager::Operation::Input& input : operation.op_inputs()) {
    ASSIGN_OR_RETURN(inputs.emplace_back(),
                     input.has_tensor() ? Receive(input.tensor()) : Find(input.remote_handle()));
    if (!inputs.back().has_data())
      return IsElsewhere("a variable, table, dataset or list", "the client", context_.task());
  }
  const auto nodes = [&] { return NodesOf(operation); };
  ASSIGN_OR_RETURN(
      std::vector<Tensor> outputs,
      context_.Run({.name = operation.name(), .variant = VariantOf(operation), .nodes = nodes},
                   inputs, call_, step));
  if (!places.empty() && places.size() != outputs.size())
    return InvalidArgument("the function has ", outputs.size(), " outputs, not ", places.size());
  for (int i = 0; i < std::ssize(outputs); ++i) {
    EncodeShape(outputs[i].shape(), *response.add_shape());
    if (operation.is_function()) response.add_device(operation.device());
    context_.Keep({operation.id(), places.empty() ? i : places[i]}, std::move(outputs[i]));
  }
  return absl::OkStatus();
}

}  // namespace partita
