// Converts arguments, results and signatures between the native API's messages and the server's
// types.

#ifndef PARTITA_SERVER_API_NATIVE_NATIVE_VALUES_H_
#define PARTITA_SERVER_API_NATIVE_NATIVE_VALUES_H_

#include <span>
#include <vector>

#include "partita/v1/partita.pb.h"
#include "server/runtime/function_container.h"

namespace partita {

template <typename Request>
std::string_view ContainerOf(const Request& request) {
  return request.container().empty() ? std::string_view("default") : request.container();
}

// Returns the request's arguments in the order of the function's inputs.
absl::StatusOr<std::vector<Tensor>> DecodeArguments(const v1::RunRequest& request,
                                                    const StoredFunction& function,
                                                    const Resolver& resolver, Allocator& allocator);

absl::Status EncodeResults(std::span<const Tensor> results, const StoredFunction& function,
                           v1::Encoding encoding, v1::RunResponse& response);
absl::Status EncodeValue(const Tensor& tensor, v1::Encoding encoding, v1::Tensor& message);

void DescribeSignature(const StoredFunction& function, v1::Function& message);
void EncodeChange(const LibraryChange& change, v1::RegisterFunctionsResponse& response);

}  // namespace partita

#endif  // PARTITA_SERVER_API_NATIVE_NATIVE_VALUES_H_
