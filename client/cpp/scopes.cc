#include "client/cpp/scopes.h"

#include <atomic>
#include <utility>

#include "client/cpp/internal/trace.h"

namespace partita::client {
namespace {

std::atomic<bool> op_by_op = false;

std::string& Device() {
  thread_local std::string device;
  return device;
}

std::string& Prefix() {
  thread_local std::string prefix;
  return prefix;
}

}  // namespace

DeviceScope::DeviceScope(std::string device) : outer_(std::exchange(Device(), std::move(device))) {}
DeviceScope::~DeviceScope() { Device() = std::move(outer_); }
const std::string& DeviceScope::Current() { return Device(); }

VariableScope::VariableScope(const std::string& name) : outer_(Prefix()) { Prefix() += name + "/"; }
VariableScope::~VariableScope() { Prefix() = std::move(outer_); }
const std::string& VariableScope::Current() { return Prefix(); }

struct InitScope::Pause {
  internal::Trace::Scope scope{nullptr};
};

InitScope::InitScope() : pause_(std::make_unique<Pause>()) {}
InitScope::~InitScope() = default;

void RunFunctionsOpByOp(bool enabled) { op_by_op = enabled; }
bool FunctionsRunOpByOp() { return op_by_op; }

}  // namespace partita::client
