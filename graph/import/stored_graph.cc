#include "graph/import/stored_graph.h"

#include "absl/container/flat_hash_set.h"
#include "compat/graph.pb.h"
#include "graph/import/attr_proto.h"
#include "tensor/errors.h"

namespace partita {
namespace {

void CollectFunctionNames(const google::protobuf::Map<std::string, tensorflow::AttrValue>& attrs,
                          std::vector<std::string>& names) {
  const auto collect = [&](const tensorflow::NameAttrList& function) {
    names.push_back(function.name());
    CollectFunctionNames(function.attr(), names);
  };
  for (const auto& [name, value] : attrs) {
    if (name.starts_with('_')) continue;
    if (value.has_func()) collect(value.func());
    for (const tensorflow::NameAttrList& function : value.list().func()) collect(function);
  }
}

}  // namespace

StoredNode::StoredNode(tensorflow::NodeDef&& proto)
    : name_(proto.name()),
      op_(proto.op()),
      device_(proto.device()),
      inputs_(proto.input().begin(), proto.input().end()),
      undecoded_(std::make_unique<tensorflow::NodeDef>()) {
  CollectFunctionNames(proto.attr(), function_names_);
  undecoded_->mutable_attr()->swap(*proto.mutable_attr());
}

StoredNode::~StoredNode() = default;

absl::StatusOr<Attrs> StoredNode::attrs(Allocator& allocator) const {
  const std::lock_guard lock(mutex_);
  if (undecoded_ != nullptr) {
    ASSIGN_OR_RETURN(attrs_, DecodeNodeAttrs(*undecoded_, allocator));
    undecoded_.reset();
  }
  return attrs_;
}

std::shared_ptr<RandomStream> StoredNode::random_stream() const {
  const std::lock_guard lock(mutex_);
  if (random_stream_ == nullptr) random_stream_ = std::make_shared<RandomStream>();
  return random_stream_;
}

absl::Status StoredGraph::Append(Nodes nodes) {
  absl::flat_hash_set<std::string_view> names;
  for (const auto& node : nodes) {
    if (node->name().empty()) return InvalidArgument("a node of op '", node->op(), "' has no name");
    if (index_.contains(node->name()) || !names.insert(node->name()).second) {
      return InvalidArgument("two nodes are named '", node->name(), "'");
    }
  }
  for (auto& node : nodes) {
    index_.emplace(node->name(), size());
    nodes_.push_back(std::move(node));
  }
  return absl::OkStatus();
}

std::optional<int> StoredGraph::Find(std::string_view name) const {
  const auto found = index_.find(name);
  if (found == index_.end()) return std::nullopt;
  return found->second;
}

}  // namespace partita
