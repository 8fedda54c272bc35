#include "client/cpp/client.h"

#include <mutex>

#include "absl/base/no_destructor.h"
#include "client/cpp/internal/remote.h"

namespace partita::client {
namespace {

using internal::Remote;

struct LivingClients {
  std::mutex mutex;
  std::vector<std::shared_ptr<Remote>> remotes;
};

LivingClients& Living() {
  static absl::NoDestructor<LivingClients> living;
  return *living;
}

std::shared_ptr<Remote>& ThreadRemote() {
  thread_local std::shared_ptr<Remote> remote;
  return remote;
}

}  // namespace

absl::StatusOr<std::shared_ptr<Remote>> Remote::Current() {
  if (ThreadRemote() != nullptr) return ThreadRemote();
  const std::lock_guard lock(Living().mutex);
  if (Living().remotes.empty())
    return FailedPrecondition("there is no daemon to run on: make a Client first");
  return Living().remotes.back();
}

Client::Client(std::string address, ClientOptions options)
    : remote_(std::make_shared<Remote>(std::move(address), std::move(options))) {
  const std::lock_guard lock(Living().mutex);
  Living().remotes.push_back(remote_);
}

Client::~Client() {
  const std::lock_guard lock(Living().mutex);
  std::erase(Living().remotes, remote_);
}

absl::StatusOr<std::vector<Array>> Client::Run(const std::string& function,
                                               const std::vector<Array>& args) {
  return remote_->Run(function, args);
}

ClientScope::ClientScope(Client& client) : outer_(std::exchange(ThreadRemote(), client.remote_)) {}

ClientScope::~ClientScope() { ThreadRemote() = std::move(outer_); }

}  // namespace partita::client
