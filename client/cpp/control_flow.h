// Cond and While, like tf.cond and tf.while_loop. Inside a trace they add an If or a While node.
// Outside one they run as ordinary C++ branches and loops.

#ifndef PARTITA_CLIENT_CPP_CONTROL_FLOW_H_
#define PARTITA_CLIENT_CPP_CONTROL_FLOW_H_

#include <functional>
#include <tuple>

#include "client/cpp/nest.h"

namespace partita::client {
namespace internal {

// These two return a failure as a Nest of one array that holds the error.
Nest Cond(const Array& condition, const std::function<Nest()>& then_branch,
          const std::function<Nest()>& else_branch);
Nest While(const std::function<Nest(const Nest&)>& condition,
           const std::function<Nest(const Nest&)>& body, const Nest& initial_values);

}  // namespace internal

// The branches must return the same structure and dtypes. If they return void, Cond returns a
// status.
template <typename Then, typename Else>
auto Cond(const Array& condition, Then then_branch, Else else_branch) {
  return internal::Unwrap<std::invoke_result_t<Then&>>(internal::Cond(
      condition, [&] { return internal::CallForNest(then_branch); },
      [&] { return internal::CallForNest(else_branch); }));
}

// Both functions take the loop's values, and the body returns the next values as a tuple. If the
// body changes a value's shape, it is traced again with a looser shape.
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
