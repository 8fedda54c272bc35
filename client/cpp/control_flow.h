// Inside a trace these add If and While. Outside one they are C++'s own.

#ifndef PARTITA_CLIENT_CPP_CONTROL_FLOW_H_
#define PARTITA_CLIENT_CPP_CONTROL_FLOW_H_

#include <functional>
#include <tuple>

#include "client/cpp/nest.h"

namespace partita::client {
namespace internal {

// A failure is one array that holds the error.
Nest Cond(const Array& condition, const std::function<Nest()>& then_branch,
          const std::function<Nest()>& else_branch);
Nest While(const std::function<Nest(const Nest&)>& condition,
           const std::function<Nest(const Nest&)>& body, const Nest& initial_values);

}  // namespace internal

// The branches give the same structure and dtypes. If they give nothing, this gives a status.
template <typename Then, typename Else>
auto Cond(const Array& condition, Then then_branch, Else else_branch) {
  return internal::Unwrap<std::invoke_result_t<Then&>>(internal::Cond(
      condition, [&] { return internal::CallForNest(then_branch); },
      [&] { return internal::CallForNest(else_branch); }));
}

// Both functions take the values, and the body gives the next as a tuple. A value whose shape
// the body changes is traced again with a looser one.
template <typename Condition, typename Body, typename... Values>
std::tuple<Values...> While(Condition condition, Body body,
                            const std::tuple<Values...>& initial_values) {
  return FromNest<std::tuple<Values...>>(internal::While(
      [&](const Nest& values) { return internal::Apply<Values...>(condition, values); },
      [&](const Nest& values) { return internal::Apply<Values...>(body, values); },
      ToNest(initial_values)));
}

}  // namespace partita::client

#endif  // PARTITA_CLIENT_CPP_CONTROL_FLOW_H_
