#ifndef PARTITA_TESTS_UNIT_CLIENT_DAEMON_TEST_H_
#define PARTITA_TESTS_UNIT_CLIENT_DAEMON_TEST_H_

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <fstream>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <thread>

#include "client/cpp/partita.h"
#include "client/native/connection.h"
#include "tests/support/checks.h"
#include "tests/support/temp_folder.h"

namespace partita::client {

using absl::StatusCode;
using partita::testing::Equals;
using partita::testing::Fails;
using partita::testing::IsOk;

// Each test has a real daemon of its own, and a client of it.
class DaemonTest : public ::testing::Test {
 protected:
  void SetUp() override {
    const std::string log = folder_.path() / "log";
    const std::string command = "exec \"$0\" --listen=127.0.0.1:0 --data_dir=\"$1\".d 2>\"$1\"";
    const std::array<const char*, 6> argv = {"sh", "-c", command.c_str(), PARTITAD_PATH,
                                             log.c_str()};
    ASSERT_EQ(posix_spawnp(&pid_, "sh", nullptr, nullptr, const_cast<char**>(argv.data()), environ),
              0);
    constexpr std::string_view kMarker = "listening on ";
    for (int tries = 0; address_.empty() && tries < 6000; ++tries) {
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
      std::ifstream file(log);
      for (std::string line; std::getline(file, line) && !file.eof();) {
        if (const size_t at = line.find(kMarker); at != std::string::npos)
          address_ = line.substr(at + kMarker.size());
      }
    }
    ASSERT_FALSE(address_.empty());
    client_.emplace(address_);
  }

  void TearDown() override {
    client_.reset();
    if (pid_ == 0) return;
    int status = -1;
    kill(pid_, SIGTERM);
    waitpid(pid_, &status, 0);
    EXPECT_EQ(status, 0);
  }

  const std::string& address() const { return address_; }
  Client& client() { return *client_; }
  void Reconnect() { client_.emplace(address_); }

  template <typename Response, typename Request>
  Response Ask(std::string_view method, const Request& request) const {
    return Connection(address_, 60).Call<Response>(method, request).value();
  }
  v1::DescribeFunctionResponse Describe(const std::string& name,
                                        v1::View view = v1::VIEW_NONE) const {
    v1::DescribeFunctionRequest request;
    request.set_name(name);
    request.set_view(view);
    return Ask<v1::DescribeFunctionResponse>("DescribeFunction", request);
  }
  int FunctionCount() const {
    return Ask<v1::ListFunctionsResponse>("ListFunctions", v1::ListFunctionsRequest())
        .functions_size();
  }
  std::set<std::string> VariableNames() const {
    std::set<std::string> names;
    const auto list = Ask<v1::ListVariablesResponse>("ListVariables", v1::ListVariablesRequest());
    for (const v1::Variable& variable : list.variables()) names.insert(variable.name());
    return names;
  }

 private:
  partita::testing::TempFolder folder_;
  pid_t pid_ = 0;
  std::string address_;
  std::optional<Client> client_;
};

inline Tensor Floats(std::initializer_list<float> values) {
  return Tensor::Of<float>({std::ssize(values)}, values);
}

inline ::testing::AssertionResult Is(const Array& got, const Tensor& want) {
  return Equals(got.value(), want, want.dtype() == DType::kFloat32 ? 1e-5 : 0);
}
inline ::testing::AssertionResult Is(const Array& got, float want) {
  return Is(got, Tensor::Scalar(want));
}

inline ::testing::AssertionResult IsInvalid(const absl::Status& status, std::string_view cause) {
  return Fails(status, StatusCode::kInvalidArgument, cause);
}

}  // namespace partita::client

#endif  // PARTITA_TESTS_UNIT_CLIENT_DAEMON_TEST_H_
