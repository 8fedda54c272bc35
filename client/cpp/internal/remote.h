#ifndef PARTITA_CLIENT_CPP_INTERNAL_REMOTE_H_
#define PARTITA_CLIENT_CPP_INTERNAL_REMOTE_H_

#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "client/cpp/client.h"
#include "client/cpp/internal/definition.h"
#include "client/cpp/internal/unnamed_resources.h"
#include "client/cpp/resource.h"

namespace partita::client::internal {

// The implementation of a Client: the requests to one container of one daemon. Thread-safe.
class Remote {
 public:
  enum class Registration : uint8_t {
    kAdd,
    kReplace,
    // The function is deleted from the daemon when this object is destroyed.
    kTemporary,
  };

  // Returns the remote of the thread's ClientScope, or else that of the newest Client.
  static absl::StatusOr<std::shared_ptr<Remote>> Current();
  // Returns the remote that owns the handles among the arrays, or else the current one.
  static absl::StatusOr<std::shared_ptr<Remote>> For(std::span<const Array> arrays);

  Remote(std::string address, ClientOptions options);
  ~Remote();

  absl::Status Register(const Definition& definition, Registration registration);
  // Registers the function first, unless that has been done.
  absl::StatusOr<std::vector<Array>> Run(const Definition& definition, Registration registration,
                                         std::span<const Array> inputs);
  absl::StatusOr<std::vector<Array>> Run(const std::string& function,
                                         std::span<const Array> inputs);

  // Does nothing if the variable exists.
  absl::Status CreateVariable(const std::string& name, const Tensor& value);
  absl::StatusOr<std::optional<TensorSpec>> FindVariable(const std::string& name);

  UnnamedResources& unnamed() { return unnamed_; }

  // A cache of the variables that GetVariable has returned.
  std::shared_ptr<Resource> FindNamed(const std::string& name);
  void KeepNamed(const std::string& name, std::shared_ptr<Resource> resource);

 private:
  const ClientOptions options_;
  const std::unique_ptr<Connection> connection_;
  UnnamedResources unnamed_;

  std::mutex mutex_;
  // The hash of each registered function, by name.
  std::map<std::string, size_t> registered_;
  std::set<std::string> temporary_;
  std::map<std::string, std::shared_ptr<Resource>> named_;
};

}  // namespace partita::client::internal

#endif  // PARTITA_CLIENT_CPP_INTERNAL_REMOTE_H_
