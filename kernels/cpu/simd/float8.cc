#include "kernels/cpu/simd/float8.h"

#include "tensor/dispatch.h"
#include "tensor/float8.h"

namespace partita {
namespace {

// A double holds every value of every float dtype, so the detour does not round.
template <typename From, typename To>
void ConvertThroughDouble(const void* from, void* to, int64_t count) {
  const auto* source = static_cast<const From*>(from);
  auto* target = static_cast<To*>(to);
  for (int64_t i = 0; i < count; ++i)
    target[i] = ConvertElement<To>(ConvertElement<double>(source[i]));
}

template <typename Visitor>
void VisitFloat(DType dtype, Visitor visitor) {
  if (dtype == DType::kFloat8E5M2) visitor.template operator()<Float8E5M2>();
  if (dtype == DType::kFloat8E4M3) visitor.template operator()<Float8E4M3>();
  Visit<FloatTypes::With<Half, BFloat16>>(dtype, visitor);
}

}  // namespace

ConvertLoop FindFloat8Loop(DType from, DType to) {
  ConvertLoop loop = nullptr;
  VisitFloat(from, [&]<typename From>() {
    VisitFloat(to, [&]<typename To>() {
      if constexpr (sizeof(From) == 1 || sizeof(To) == 1) loop = ConvertThroughDouble<From, To>;
    });
  });
  return loop;
}

}  // namespace partita
