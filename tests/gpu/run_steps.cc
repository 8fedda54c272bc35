// Runs a session's steps on a simulated GPU from several threads, with no gRPC, so that it also
// builds with ThreadSanitizer.
//
// Usage: run_steps FOLDER THREADS CALLS shared|apart
//
// The folder has graph.pb; the files setup, feeds and fetches, with a name on each line; and the
// TensorProtos in-CALL-FEED. It gains out-THREAD-CALL-FETCH. It prints the device and the
// op of each step of the last plan that takes floats.

#include <fstream>
#include <iostream>
#include <thread>

#include "absl/log/absl_check.h"
#include "compat/graph.pb.h"
#include "formats/tensor/tensor_proto.h"
#include "server/session/session_manager.h"
#include "tests/gpu/rig.h"
#include "tests/simulator/simulated_gpu.h"

namespace partita::testing {
namespace {

namespace fs = std::filesystem;

template <typename Message>
Message Read(const fs::path& path) {
  std::ifstream file(path, std::ios::binary);
  Message message;
  ABSL_CHECK(file && message.ParseFromIstream(&file)) << path;
  return message;
}

std::vector<std::string> ReadNames(const fs::path& path) {
  std::ifstream file(path);
  return {std::istream_iterator<std::string>(file), {}};
}

class Runner {
 public:
  explicit Runner(fs::path folder) : folder_(std::move(folder)) {}

  void Run(int threads, int calls, bool shares_session) {
    std::shared_ptr<Session> session;
    std::vector<std::shared_ptr<const Executable>> plans(threads);
    {
      std::vector<std::jthread> callers;
      for (int thread = 0; thread < threads; ++thread) {
        if (session == nullptr || !shares_session) session = Open();
        callers.emplace_back([&, session, thread] {
          for (int call = 0; call < calls; ++call) Step(*session, thread, call, plans[thread]);
        });
      }
    }
    for (const auto& plan : plans[0]->program().plans) {
      for (const partita::Step& step : plan->steps) {
        const auto is_float = [](const Port& port) { return kFloatTypes.contains(port.dtype); };
        if (std::ranges::any_of(step.operation->inputs, is_float))
          std::cout << step.device->name.type.value_or("") << " " << step.operation->def->name
                    << "\n";
      }
    }
    ABSL_CHECK_EQ(rig_.gpu().counts().declined_ops, 0);
  }

 private:
  std::shared_ptr<Session> Open() {
    ImportedGraph graph =
        ImportGraph(Read<tensorflow::GraphDef>(folder_ / "graph.pb"), allocator()).value();
    const std::string handle = sessions_.Open(std::move(graph), {.isolated = true}).value().handle;
    std::shared_ptr<Session> session = sessions_.Find(handle).value();
    ABSL_CHECK_OK(session->Run({.targets = ReadNames(folder_ / "setup")}, {}, 0,
                               {.cancellation = &never_},
                               [](std::span<const Tensor>) { return absl::OkStatus(); }));
    return session;
  }

  void Step(Session& session, int thread, int call, std::shared_ptr<const Executable>& plan) {
    Tensors feeds;
    for (size_t i = 0; i < subgraph_.feeds.size(); ++i) {
      const auto proto = Read<tensorflow::TensorProto>(folder_ / absl::StrCat("in-", call, "-", i));
      feeds.push_back(DecodeTensor(proto, allocator()).value());
    }
    const auto save = [&](std::span<const Tensor> results) -> absl::Status {
      for (size_t i = 0; i < results.size(); ++i) {
        tensorflow::TensorProto proto;
        RETURN_IF_ERROR(EncodeTensor(results[i], proto));
        std::ofstream(folder_ / absl::StrCat("out-", thread, "-", call, "-", i), std::ios::binary)
            << proto.SerializeAsString();
      }
      return absl::OkStatus();
    };
    ABSL_CHECK_OK(session.Run(subgraph_, feeds, 0, {.cancellation = &never_, .plan = &plan}, save));
  }

  Allocator& allocator() { return rig_.runtime().allocator(); }

  const fs::path folder_;
  const SubgraphSpec subgraph_{.feeds = ReadNames(folder_ / "feeds"),
                               .fetches = ReadNames(folder_ / "fetches")};
  Rig rig_{{.devices = {.gpus = {std::make_shared<simulator::SimulatedGpu>()}},
            .specialize_after = 1,
            .gpu_work = GpuWork::kAll}};
  SessionManager sessions_{rig_.runtime()};
  Cancellation never_;
};

}  // namespace
}  // namespace partita::testing

int main(int argc, char** argv) {
  ABSL_CHECK_EQ(argc, 5) << "usage: run_steps FOLDER THREADS CALLS shared|apart";
  partita::testing::Runner(argv[1]).Run(std::stoi(argv[2]), std::stoi(argv[3]),
                                        std::string_view(argv[4]) == "shared");
}
