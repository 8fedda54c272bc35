#include "kernels/cpu/state/optimizer_rules.h"

#include <algorithm>
#include <cmath>
#include <complex>
#include <utility>

namespace partita {
namespace {

template <typename T, size_t kCount>
std::array<T, kCount> Scalars(const UpdateRun& run) {
  std::array<T, kCount> scalars;
  std::copy_n(static_cast<const T*>(run.scalars), kCount, scalars.begin());
  return scalars;
}

// This is out of line because inlining would lose the `__restrict` that lets the loop vectorise.
template <typename Update, typename T, typename... Ts>
[[gnu::noinline]] void UpdateElements(Update update, int64_t count, const T* __restrict gradient,
                                      Ts* __restrict... variables) {
  for (int64_t i = 0; i < count; ++i) update(gradient[i], variables[i]...);
}

// Calls update(gradient, variable, slots...) on each element. To vectorise, `update`
// must capture by value and hold no branch; so options choose between whole loops.
template <typename T, size_t kVariables, typename Update>
void ForEach(const UpdateRun& run, Update update) {
  [&]<size_t... kIndex>(std::index_sequence<kIndex...>) {
    UpdateElements(update, run.count, static_cast<const T*>(run.gradient),
                   static_cast<T*>(run.variables[kIndex])...);
  }(std::make_index_sequence<kVariables>());
}

// NaN stays NaN.
template <typename T>
T Sign(T x) {
  const T unless_negative = x > 0 ? T{1} : x;
  return x < 0 ? T{-1} : unless_negative;
}

// Moves x towards zero by `amount`, and no further than zero.
template <typename T>
T Shrink(T x, T amount) {
  return std::copysign(std::max(std::abs(x) - amount, T{0}), x);
}

// A step of gradient descent, and then the proximal step of both penalties.
template <typename T>
T ProximalStep(T var, T g, T rate, T l1, T l2) {
  return Shrink(var - g * rate, rate * l1) / (1 + l2 * rate);
}

// Moves a running average towards x.
template <typename T>
void Track(T& average, T x, T decay) {
  average += (x - average) * (T{1} - decay);
}

template <typename T>
void GradientDescent(const UpdateRun& run) {
  const auto [lr] = Scalars<T, 1>(run);
  ForEach<T, 1>(run, [=](T g, T& var) { var -= g * lr; });
}

template <typename T>
void ProximalGradientDescent(const UpdateRun& run) {
  const auto [lr, given_l1, l2] = Scalars<T, 3>(run);
  const T l1 = std::max(T{0}, given_l1);
  ForEach<T, 1>(run, [=](T g, T& var) { var = ProximalStep(var, g, lr, l1, l2); });
}

template <typename T>
void Momentum(const UpdateRun& run) {
  const auto [lr, momentum] = Scalars<T, 2>(run);
  ForEach<T, 2>(run, [=](T g, T& /*var*/, T& accum) { accum = accum * momentum + g; });
  if (run.option) {
    ForEach<T, 2>(run, [=](T g, T& var, T accum) { var -= g * lr + accum * momentum * lr; });
  } else {
    ForEach<T, 2>(run, [=](T /*g*/, T& var, T accum) { var -= accum * lr; });
  }
}

template <typename T>
void KerasMomentum(const UpdateRun& run) {
  const auto [lr, momentum] = Scalars<T, 2>(run);
  ForEach<T, 2>(run, [=](T g, T& /*var*/, T& accum) { accum = accum * momentum - g * lr; });
  if (run.option) {
    ForEach<T, 2>(run, [=](T g, T& var, T accum) { var += accum * momentum - g * lr; });
  } else {
    ForEach<T, 2>(run, [](T /*g*/, T& var, T accum) { var += accum; });
  }
}

template <typename T>
void AdagradStep(const UpdateRun& run, T lr, T epsilon) {
  if (run.option) ForEach<T, 2>(run, [](T g, T& /*var*/, T& accum) { accum += g * g; });
  ForEach<T, 2>(run, [=](T g, T& var, T accum) { var -= g * lr / (std::sqrt(accum) + epsilon); });
}

template <typename T>
void Adagrad(const UpdateRun& run) {
  const auto [lr] = Scalars<T, 1>(run);
  AdagradStep(run, lr, T{0});
}

template <typename T>
void AdagradV2(const UpdateRun& run) {
  const auto [lr, epsilon] = Scalars<T, 2>(run);
  AdagradStep(run, lr, epsilon);
}

template <typename T>
void ProximalAdagrad(const UpdateRun& run) {
  const auto [lr, l1, l2] = Scalars<T, 3>(run);
  ForEach<T, 2>(run, [=](T g, T& var, T& accum) {
    accum += g * g;
    var = ProximalStep(var, g, lr / std::sqrt(accum), l1, l2);
  });
}

template <typename T>
void AdagradDualAveraging(const UpdateRun& run) {
  const auto [lr, l1, l2, step] = Scalars<T, 4>(run);
  const T threshold = step * std::max(T{0}, l1);
  const T damping = l2 * step * lr;
  ForEach<T, 3>(run, [=](T g, T& var, T& sum, T& squares) {
    sum += g;
    squares += g * g;
    var = -lr * Shrink(sum, threshold) / (damping + std::sqrt(squares));
  });
}

template <typename T>
void Adadelta(const UpdateRun& run) {
  const auto [lr, rho, epsilon] = Scalars<T, 3>(run);
  ForEach<T, 3>(run, [=](T g, T& var, T& accum, T& accum_update) {
    accum = accum * rho + g * g * (T{1} - rho);
    const T update = std::sqrt(accum_update + epsilon) / std::sqrt(accum + epsilon) * g;
    var -= update * lr;
    accum_update = accum_update * rho + update * update * (T{1} - rho);
  });
}

template <typename T>
void FtrlStep(const UpdateRun& run, T lr, T l1, T l2, T l2_shrinkage, T lr_power) {
  // With the option, `linear` holds lr times as much, which allows a rate of zero.
  const T scale = run.option ? lr : T{1};
  const T divisor = run.option ? T{1} : lr;
  const auto update_with = [=](auto power) {
    return [=](T g, T& var, T& accum, T& linear) {
      const T before = power(accum);
      accum += g * g;
      const T after = power(accum);
      linear += (g + 2 * l2_shrinkage * var) * scale - (after - before) / divisor * var;
      const T weight = (l1 * scale * Sign(linear) - linear) / (after / divisor + 2 * l2 * scale);
      var = std::abs(linear) > l1 * scale ? weight : T{0};
    };
  };
  if (lr_power == T{-0.5}) {
    ForEach<T, 3>(run, update_with([](T x) { return std::sqrt(x); }));
  } else {
    ForEach<T, 3>(run, update_with([=](T x) { return std::pow(x, -lr_power); }));
  }
}

template <typename T>
void Ftrl(const UpdateRun& run) {
  const auto [lr, l1, l2, lr_power] = Scalars<T, 4>(run);
  FtrlStep(run, lr, l1, l2, T{0}, lr_power);
}

template <typename T>
void FtrlV2(const UpdateRun& run) {
  const auto [lr, l1, l2, l2_shrinkage, lr_power] = Scalars<T, 5>(run);
  FtrlStep(run, lr, l1, l2, l2_shrinkage, lr_power);
}

template <typename T>
void RmsProp(const UpdateRun& run) {
  const auto [lr, rho, momentum, epsilon] = Scalars<T, 4>(run);
  ForEach<T, 3>(run, [=](T g, T& var, T& ms, T& mom) {
    Track(ms, g * g, rho);
    mom = mom * momentum + g * lr / std::sqrt(ms + epsilon);
    var -= mom;
  });
}

template <typename T>
void CenteredRmsProp(const UpdateRun& run) {
  const auto [lr, rho, momentum, epsilon] = Scalars<T, 4>(run);
  ForEach<T, 4>(run, [=](T g, T& var, T& mg, T& ms, T& mom) {
    Track(ms, g * g, rho);
    Track(mg, g, rho);
    mom = mom * momentum + g * lr / std::sqrt(ms - mg * mg + epsilon);
    var -= mom;
  });
}

template <typename T>
T AdamRate(T lr, T beta1_power, T beta2_power) {
  return lr * std::sqrt(T{1} - beta2_power) / (T{1} - beta1_power);
}

template <typename T>
void Adam(const UpdateRun& run) {
  const auto [beta1_power, beta2_power, lr, beta1, beta2, epsilon] = Scalars<T, 6>(run);
  const T rate = AdamRate(lr, beta1_power, beta2_power);
  const auto update_with = [=](auto direction) {
    return [=](T g, T& var, T& m, T& v) {
      Track(m, g, beta1);
      Track(v, g * g, beta2);
      var -= direction(g, m) * rate / (std::sqrt(v) + epsilon);
    };
  };
  if (run.option) {
    ForEach<T, 3>(run, update_with([=](T g, T m) { return g * (T{1} - beta1) + beta1 * m; }));
  } else {
    ForEach<T, 3>(run, update_with([](T /*g*/, T m) { return m; }));
  }
}

template <typename T>
void AdamWithAmsgrad(const UpdateRun& run) {
  const auto [beta1_power, beta2_power, lr, beta1, beta2, epsilon] = Scalars<T, 6>(run);
  const T rate = AdamRate(lr, beta1_power, beta2_power);
  ForEach<T, 4>(run, [=](T g, T& var, T& m, T& v, T& largest_v) {
    Track(m, g, beta1);
    Track(v, g * g, beta2);
    largest_v = std::max(largest_v, v);
    var -= m * rate / (std::sqrt(largest_v) + epsilon);
  });
}

template <typename T>
void AdaMax(const UpdateRun& run) {
  const auto [beta1_power, lr, beta1, beta2, epsilon] = Scalars<T, 5>(run);
  const T rate = lr / (1 - beta1_power);
  ForEach<T, 3>(run, [=](T g, T& var, T& m, T& v) {
    Track(m, g, beta1);
    v = std::max(beta2 * v, std::abs(g));
    var -= rate * (m / (v + epsilon));
  });
}

template <typename T>
void AddSign(const UpdateRun& run) {
  const auto [lr, alpha, sign_decay, beta] = Scalars<T, 4>(run);
  ForEach<T, 2>(run, [=](T g, T& var, T& m) {
    m = m * beta + g * (1 - beta);
    var -= lr * (alpha + sign_decay * Sign(g) * Sign(m)) * g;
  });
}

template <typename T>
void PowerSign(const UpdateRun& run) {
  const auto [lr, logbase, sign_decay, beta] = Scalars<T, 4>(run);
  ForEach<T, 2>(run, [=](T g, T& var, T& m) {
    m = m * beta + g * (1 - beta);
    var -= lr * std::exp(logbase * sign_decay * Sign(g) * Sign(m)) * g;
  });
}

using Complex = std::complex<double>;

constexpr UpdateRule kRules[] = {
    {"GradientDescent", GradientDescent<float>, GradientDescent<double>, GradientDescent<Complex>},
    {"ProximalGradientDescent", ProximalGradientDescent<float>, ProximalGradientDescent<double>},
    {"Momentum", Momentum<float>, Momentum<double>, Momentum<Complex>},
    {"KerasMomentum", KerasMomentum<float>, KerasMomentum<double>, KerasMomentum<Complex>},
    {"Adagrad", Adagrad<float>, Adagrad<double>, Adagrad<Complex>},
    {"AdagradV2", AdagradV2<float>, AdagradV2<double>, AdagradV2<Complex>},
    {"ProximalAdagrad", ProximalAdagrad<float>, ProximalAdagrad<double>},
    {"AdagradDA", AdagradDualAveraging<float>, AdagradDualAveraging<double>},
    {"Adadelta", Adadelta<float>, Adadelta<double>, Adadelta<Complex>},
    {"Ftrl", Ftrl<float>, Ftrl<double>},
    {"FtrlV2", FtrlV2<float>, FtrlV2<double>},
    {"RMSProp", RmsProp<float>, RmsProp<double>, RmsProp<Complex>},
    {"CenteredRMSProp", CenteredRmsProp<float>, CenteredRmsProp<double>, CenteredRmsProp<Complex>},
    {"Adam", Adam<float>, Adam<double>, Adam<Complex>},
    {"AdamWithAmsgrad", AdamWithAmsgrad<float>, AdamWithAmsgrad<double>},
    {"AdaMax", AdaMax<float>, AdaMax<double>},
    {"AddSign", AddSign<float>, AddSign<double>},
    {"PowerSign", PowerSign<float>, PowerSign<double>},
};

}  // namespace

std::span<const UpdateRule> UpdateRules() { return kRules; }

}  // namespace partita
