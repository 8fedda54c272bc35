// Writes libraries that the C++ library traced into a folder, for TensorFlow to run.
//
//   write_traces HOST:PORT FOLDER

#include <filesystem>
#include <fstream>
#include <iostream>

#include "client/cpp/partita.h"

namespace partita::client {
namespace {

// Its value and its gradients, through a call, a loop and a branch.
std::vector<Array> Recurrent(const Array& x, const Array& weights) {
  const Function cell([&](const Array& state) { return Tanh(MatMul(state, weights)); });
  const auto step = [&](const Array& i, const Array& state) {
    return std::tuple(i + 1,
                      Cond(i % 2 == 0, [&] { return cell(state); }, [&] { return state * x; }));
  };
  const Array y =
      Sum(std::get<1>(While([](const Array& i, const Array& /*state*/) { return i < 5; }, step,
                            std::tuple(Array(0), x))));
  std::vector<Array> results = Gradients(y, {x, weights});
  results.push_back(y);
  return results;
}

// No data edge orders these accesses.
std::vector<Array> Shuffle(const Array& x) {
  const Variable variable = GetVariable("v", Tensor::Scalar(0.0F));
  const Array before = variable;
  variable.Assign(x);
  const Array between = variable;
  variable.AssignAdd(1);
  return {before, between, Array("ab") + "c"};
}

absl::Status Write(const absl::StatusOr<ConcreteFunction>& function,
                   const std::filesystem::path& folder) {
  if (function.ok())
    std::ofstream(folder / function->name(), std::ios::binary) << function->library();
  return function.status();
}

}  // namespace
}  // namespace partita::client

int main(int argc, char** argv) {
  namespace pt = partita::client;
  if (argc != 3) return 2;
  const pt::Client client(argv[1], {.container = "traces"});
  const pt::Array matrix = pt::Example({pt::DType::kFloat32, {2, 2}});
  absl::Status status =
      pt::Write(pt::Function(pt::Recurrent, {.name = "recurrent"}).Trace(matrix, matrix), argv[2]);
  status.Update(pt::Write(pt::Function(pt::Shuffle, {.name = "shuffle"}).Trace(1.0), argv[2]));
  std::cerr << status << "\n";
  return status.ok() ? 0 : 1;
}
