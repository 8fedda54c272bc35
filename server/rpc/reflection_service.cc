#include "server/rpc/reflection_service.h"

#include <set>

#include "google/protobuf/descriptor.pb.h"
#include "reflection/reflection.pb.h"

namespace partita {
namespace {

namespace protobuf = google::protobuf;
using ReflectionRequest = grpc::reflection::v1::ServerReflectionRequest;
using ReflectionResponse = grpc::reflection::v1::ServerReflectionResponse;

constexpr char kReflectionName[] = "grpc.reflection.v1.ServerReflection";

// Adds the file, and then all that it imports.
void AddFiles(const protobuf::FileDescriptor& file, std::set<std::string_view>& seen,
              ReflectionResponse& response) {
  if (!seen.insert(file.name()).second) return;
  protobuf::FileDescriptorProto proto;
  file.CopyTo(&proto);
  response.mutable_file_descriptor_response()->add_file_descriptor_proto(proto.SerializeAsString());
  for (int i = 0; i < file.dependency_count(); ++i) AddFiles(*file.dependency(i), seen, response);
}

class ReflectionAdapter {
 public:
  explicit ReflectionAdapter(std::vector<std::string> names) : names_(std::move(names)) {}

  static absl::Status Authorize(const Caller& /*caller*/, const ReflectionRequest& /*any*/) {
    return absl::OkStatus();
  }

  absl::Status Answer(Rpc& /*rpc*/, ReflectionRequest& request, ReflectionResponse& response) {
    response.set_valid_host(request.host());
    *response.mutable_original_request() = request;
    const protobuf::DescriptorPool& pool = *protobuf::DescriptorPool::generated_pool();
    const protobuf::FileDescriptor* file =
        request.has_file_by_filename()
            ? pool.FindFileByName(request.file_by_filename())
            : pool.FindFileContainingSymbol(request.file_containing_symbol());
    if (file != nullptr) {
      std::set<std::string_view> seen;
      AddFiles(*file, seen, response);
    } else if (request.has_list_services()) {
      for (const std::string& name : names_)
        response.mutable_list_services_response()->add_service()->set_name(name);
    } else if (pool.FindMessageTypeByName(request.all_extension_numbers_of_type()) != nullptr) {
      // No message has extensions.
      response.mutable_all_extension_numbers_response()->set_base_type_name(
          request.all_extension_numbers_of_type());
    } else {
      response.mutable_error_response()->set_error_code(
          static_cast<int>(absl::StatusCode::kNotFound));
      response.mutable_error_response()->set_error_message("there is no such file or symbol");
    }
    return absl::OkStatus();
  }

 private:
  const std::vector<std::string> names_;
};

}  // namespace

void AddReflection(std::vector<Service>& services) {
  std::vector<std::string> names = {kReflectionName, "grpc.health.v1.Health"};
  for (const Service& service : services) names.push_back(ServiceName(service));
  const auto adapter = std::make_shared<ReflectionAdapter>(std::move(names));
  for (const char* name : {kReflectionName, "grpc.reflection.v1alpha.ServerReflection"}) {
    services.push_back(
        ServiceBuilder(name, adapter)
            .AddStream("ServerReflectionInfo", Role::kCall, &ReflectionAdapter::Answer)
            .AllowWhenOutOfMemory()
            .Build());
    services.back().front().access.is_public = true;
  }
}

}  // namespace partita
