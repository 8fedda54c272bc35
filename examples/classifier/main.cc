// Trains a classifier of three spirals on a daemon, with no TensorFlow. The weights have
// names, so a second run goes on from the first.
//
//   classifier [HOST:PORT]

#include <cmath>
#include <iostream>
#include <numbers>

#include "client/cpp/partita.h"

namespace {

namespace pt = partita::client;
using pt::Array;
using pt::Tensor;

constexpr int kClasses = 3;
constexpr int kPoints = 300;

std::pair<Tensor, Tensor> Spirals() {
  std::vector<float> points;
  std::vector<int32_t> labels;
  for (int i = 0; i < kPoints; ++i) {
    const double radius = 0.1 + 1.0 * i / kPoints;
    const double angle = 3 * radius + 2 * std::numbers::pi * (i % kClasses) / kClasses;
    points.push_back(radius * std::cos(angle));
    points.push_back(radius * std::sin(angle));
    labels.push_back(i % kClasses);
  }
  return {Tensor::Of<float>({kPoints, 2}, points), Tensor::Of<int32_t>({kPoints}, labels)};
}

struct Network {
  Array Dense(const std::string& name, const Array& x, int units) {
    const pt::VariableScope scope(name);
    const Array start = pt::RandomNormal({x.dim(-1), units}, /*seed=*/units) / std::sqrt(x.dim(-1));
    const pt::Variable weights = pt::GetVariable("weights", start);
    const pt::Variable bias = pt::GetVariable("bias", pt::Zeros({units}));
    variables.insert(variables.end(), {weights, bias});
    return pt::MatMul(x, weights) + bias;
  }
  Array Logits(const Array& x) {
    return Dense("output", pt::Relu(Dense("hidden", x, 32)), kClasses);
  }

  std::vector<pt::Variable> variables;
};

// One transaction: it gives the accuracy, and takes a step downhill.
Array Train(const Array& points, const Array& labels) {
  Network network;
  const Array logits = network.Logits(points);
  const Array loss = pt::Mean(pt::Op("SparseSoftmaxCrossEntropyWithLogits", {logits, labels}));
  const std::vector<Array> gradients =
      pt::Gradients(loss, {network.variables.begin(), network.variables.end()});
  for (size_t i = 0; i < gradients.size(); ++i) network.variables[i].AssignSub(0.5 * gradients[i]);
  const Array is_right = pt::Cast(pt::ArgMax(logits, 1), labels.dtype()) == labels;
  return pt::Mean(pt::Cast(is_right, pt::DType::kFloat32));
}

}  // namespace

int main(int argc, char** argv) {
  const pt::Client client(argc > 1 ? argv[1] : "127.0.0.1:8500", {.container = "spirals"});
  const pt::Function train(Train);
  const auto [points, labels] = Spirals();
  for (int step = 0; step <= 400; ++step) {
    const absl::StatusOr<Tensor> accuracy = train(points, labels).value();
    if (!accuracy.ok()) {
      std::cerr << accuracy.status() << "\n";
      return 1;
    }
    if (step % 100 == 0)
      std::cout << "step " << step << ": accuracy " << accuracy->scalar<float>() << "\n";
  }
}
