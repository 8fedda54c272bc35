// Each scope holds for its own thread, from its construction to its destruction. A function
// inherits the device and the variable scope of its caller, and has a trace for each.

#ifndef PARTITA_CLIENT_CPP_SCOPES_H_
#define PARTITA_CLIENT_CPP_SCOPES_H_

#include <memory>
#include <string>

namespace partita::client {

// Ops ask for this device, such as "/device:CPU:1".
class DeviceScope {
 public:
  explicit DeviceScope(std::string device);
  DeviceScope(const DeviceScope&) = delete;
  DeviceScope& operator=(const DeviceScope&) = delete;
  ~DeviceScope();

  static const std::string& Current();

 private:
  std::string outer_;
};

// Puts "name/" before the names of variables and tables.
class VariableScope {
 public:
  explicit VariableScope(const std::string& name);
  VariableScope(const VariableScope&) = delete;
  VariableScope& operator=(const VariableScope&) = delete;
  ~VariableScope();

  // Empty, or ending in a slash.
  static const std::string& Current();

 private:
  std::string outer_;
};

// Leaves the trace: ops run on the daemon at once.
class InitScope {
 public:
  InitScope();
  InitScope(const InitScope&) = delete;
  InitScope& operator=(const InitScope&) = delete;
  ~InitScope();

 private:
  struct Pause;
  std::unique_ptr<Pause> pause_;
};

// Turns tracing off in all threads, for debugging. Each op in a function is then a call of its own,
// whose result can be inspected, and the function is not one transaction.
void RunFunctionsOpByOp(bool enabled);
bool FunctionsRunOpByOp();

}  // namespace partita::client

#endif  // PARTITA_CLIENT_CPP_SCOPES_H_
