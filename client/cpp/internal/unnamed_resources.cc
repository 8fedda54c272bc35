#include "client/cpp/internal/unnamed_resources.h"

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <functional>
#include <map>
#include <vector>

#include "absl/random/random.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "client/native/connection.h"
#include "formats/tensor/native_tensor.h"
#include "tensor/errors.h"

namespace partita::client::internal {
namespace {

constexpr std::string_view kPrefix = "unnamed";
constexpr std::chrono::seconds kAbandonedAfter = std::chrono::hours(24);
constexpr std::chrono::seconds kRenewal = std::chrono::hours(1);
constexpr std::chrono::seconds kRetry(10);

int64_t UnixSeconds() {
  return std::chrono::system_clock::now().time_since_epoch() / std::chrono::seconds(1);
}

std::string NewOwner() {
  absl::BitGen random;
  return absl::StrCat(kPrefix, "_", absl::Hex(absl::Uniform<uint64_t>(random), absl::kZeroPad16));
}

}  // namespace

UnnamedResources::UnnamedResources(const Connection& connection, std::string container)
    : connection_(connection), container_(std::move(container)), owner_(NewOwner()) {}

UnnamedResources::~UnnamedResources() {
  if (!thread_.joinable()) return;
  thread_.request_stop();
  thread_.join();
  for (const std::string& name : names_) Delete(name);
}

std::string UnnamedResources::NewName() {
  const std::lock_guard lock(mutex_);
  if (!thread_.joinable())
    thread_ = std::jthread(std::bind_front(&UnnamedResources::KeepAlive, this));
  return *names_.insert(absl::StrCat(owner_, "_", UnixSeconds(), "_", count_++)).first;
}

void UnnamedResources::Release(const std::string& name) {
  Delete(name);
  const std::lock_guard lock(mutex_);
  names_.erase(name);
}

void UnnamedResources::KeepAlive(const std::stop_token& stop) {
  DeleteAbandoned().IgnoreError();
  std::unique_lock lock(mutex_);
  std::chrono::seconds pause = kRenewal;
  std::condition_variable_any timer;
  while (!timer.wait_for(lock, stop, pause, [&] { return stop.stop_requested(); })) {
    names_.insert(owner_);
    lock.unlock();
    pause = StoreTime().ok() ? kRenewal : kRetry;
    lock.lock();
  }
}

absl::Status UnnamedResources::DeleteAbandoned() const {
  struct Owned {
    int64_t time = 0;
    std::vector<std::string> names;
  };
  v1::ListVariablesRequest list;
  list.set_container(container_);
  ASSIGN_OR_RETURN(const auto listing,
                   connection_.Call<v1::ListVariablesResponse>("ListVariables", list));
  std::map<std::string, Owned> by_owner;
  for (const v1::Variable& variable : listing.variables()) {
    const std::vector<std::string_view> parts = absl::StrSplit(variable.name(), '_');
    int64_t time = 0;
    if (parts.size() != 4 || parts[0] != kPrefix || parts[1].size() != 16 ||
        !absl::SimpleAtoi(parts[2], &time))
      continue;
    Owned& owned = by_owner[absl::StrCat(kPrefix, "_", parts[1])];
    owned.time = std::max(owned.time, time);
    owned.names.push_back(variable.name());
  }
  const int64_t oldest_alive = UnixSeconds() - kAbandonedAfter.count();
  for (const auto& [owner, owned] : by_owner) {
    if (owned.time >= oldest_alive) continue;
    v1::ReadVariableRequest read;
    read.set_container(container_);
    read.set_name(owner);
    const auto renewed = connection_.Call<v1::ReadVariableResponse>("ReadVariable", read);
    if (!absl::IsNotFound(renewed.status())) {
      RETURN_IF_ERROR(renewed.status());
      const auto& times = renewed->value().int_values();
      if (times.size() != 1 || times[0] >= oldest_alive) continue;
    }
    for (const std::string& name : owned.names) Delete(name);
    Delete(owner);
  }
  return absl::OkStatus();
}

absl::Status UnnamedResources::StoreTime() const {
  v1::CreateVariableRequest create;
  create.set_container(container_);
  create.set_name(owner_);
  create.set_if_absent(true);
  RETURN_IF_ERROR(
      EncodeNativeTensor(Tensor::Scalar(UnixSeconds()), /*raw=*/true, *create.mutable_value()));
  RETURN_IF_ERROR(connection_.Call<v1::CreateVariableResponse>("CreateVariable", create).status());
  v1::AssignVariableRequest assign;
  assign.set_container(container_);
  assign.set_name(owner_);
  *assign.mutable_value() = create.value();
  return connection_.Call<v1::AssignVariableResponse>("AssignVariable", assign).status();
}

// What cannot be deleted now is abandoned a day later.
void UnnamedResources::Delete(const std::string& name) const {
  v1::DeleteVariableRequest request;
  request.set_container(container_);
  request.set_name(name);
  connection_.Call<v1::DeleteVariableResponse>("DeleteVariable", request).IgnoreError();
}

}  // namespace partita::client::internal
