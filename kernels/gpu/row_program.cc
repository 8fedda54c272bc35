#include "kernels/gpu/row_program.h"

#include <algorithm>
#include <bit>

#include "absl/strings/str_format.h"
#include "kernels/gpu/formulas.h"
#include "kernels/gpu/pointwise.h"
#include "kernels/gpu/source.h"

namespace partita::gpu {
namespace {

using Granularity = RowProgram::Granularity;

constexpr char kRowTemplate[] = R"(const Index row = BlockIndex();
const Index columns = words[%d];
__shared__ double partial[kMaxThreads];
%s
SyncThreads();
ForThreads([&](int thread) {
  for (Index column = thread; column < columns; column += BlockThreads()) { %s }
  if (thread == 0) { %s }
});)";

std::string NameOf(int value) { return absl::StrCat("v", value); }

std::string ElementOf(int word, DType dtype, Granularity granularity) {
  constexpr std::array kOffsets = {"row * columns + column", "row", "column", "0"};
  return absl::StrFormat("Address<%s>(words, %d)[%s]", TypeName(dtype), word,
                         kOffsets[static_cast<int>(granularity)]);
}

}  // namespace

int RowProgram::Add(Value value) {
  values_.push_back(std::move(value));
  return static_cast<int>(values_.size()) - 1;
}

int RowProgram::Input(DType dtype, Granularity granularity) {
  ++inputs_;
  return Add({.dtype = dtype, .granularity = granularity});
}

int RowProgram::Compute(DType dtype, Granularity granularity, std::string_view formula,
                        std::vector<int> operands) {
  return Add({.dtype = dtype,
              .granularity = granularity,
              .formula = std::string(formula),
              .operands = std::move(operands)});
}

int RowProgram::Column() {
  needs_rows_ = true;
  return Compute(DType::kInt64, Granularity::kAll, "column", {});
}

int RowProgram::Reduce(std::string_view combine, int operand) {
  needs_rows_ = true;
  return Add({.dtype = values_[operand].dtype,
              .granularity = Granularity::kPerRow,
              .combine = std::string(combine),
              .operands = {operand}});
}

RowProgram::Exponentials RowProgram::Exponentiate(int operand) {
  const DType dtype = values_[operand].dtype;
  const int largest = Reduce("Largest", operand);
  const int shifted = Compute(dtype, Granularity::kAll, "$0 - $1", {operand, largest});
  const int powers = Compute(dtype, Granularity::kAll, "exp($0)", {shifted});
  return {.shifted = shifted, .powers = powers, .total = Reduce("Sum", powers)};
}

int RowProgram::Softmax(const Exponentials& parts) {
  return Compute(values_[parts.total].dtype, Granularity::kAll, "$0 / $1",
                 {parts.powers, parts.total});
}

std::string RowProgram::Definition(int value, std::string_view expression) const {
  const std::string_view type = TypeName(values_[value].dtype);
  return absl::StrFormat("const %s %s = static_cast<%s>(%s);\n", type, NameOf(value), type,
                         expression);
}

std::string RowProgram::Expression(int value) const {
  const auto& [dtype, granularity, formula, combine, operands] = values_[value];
  if (value < inputs_) return ElementOf(value, dtype, granularity);
  if (!combine.empty()) {
    return absl::StrFormat(
        "ReduceRow<%s>(reinterpret_cast<%s*>(partial), columns, [&](Index column) {\n%sreturn %s; "
        "})",
        combine, TypeName(dtype), DefineElements(operands), NameOf(operands[0]));
  }
  std::vector<std::string> names(operands.size());
  std::ranges::transform(operands, names.begin(), NameOf);
  return WithOperands(formula, std::move(names));
}

std::string RowProgram::DefineElements(const std::vector<int>& values) const {
  std::vector<bool> is_needed(values_.size());
  for (const int value : values) is_needed[value] = true;
  std::string text;
  for (int value = static_cast<int>(values_.size()) - 1; value >= 0; --value) {
    if (!is_needed[value] || !values_[value].varies_in_row()) continue;
    for (const int operand : values_[value].operands) is_needed[operand] = true;
    text.insert(0, Definition(value, Expression(value)));
  }
  return text;
}

absl::StatusOr<RowProgram::Launch> RowProgram::FinishPointwise(
    const std::vector<int>& outputs) const {
  const auto operand_for = [&](const Value& value) {
    const std::array<Dims, 4> strides = {{{columns_, 1}, {1, 0}, {0, 1}, {0, 0}}};
    return Operand{value.dtype, {{rows_, columns_}, strides[static_cast<int>(value.granularity)]}};
  };
  Operands reads;
  Operands writes;
  std::string body;
  for (int value = 0; value < std::ssize(values_); ++value) {
    if (value < inputs_) reads.push_back(operand_for(values_[value]));
    body += Definition(value, value < inputs_ ? absl::StrCat("x", value) : Expression(value));
  }
  for (const int output : outputs) {
    absl::StrAppendFormat(&body, "y%d = %s;\n", writes.size(), NameOf(output));
    writes.push_back(operand_for(values_[output]));
  }
  ASSIGN_OR_RETURN(Pointwise pointwise, Pointwise::Create(reads, writes, body));
  return std::bind_front(&Pointwise::Run, std::move(pointwise));
}

absl::StatusOr<RowProgram::Launch> RowProgram::Finish(const std::vector<int>& outputs) const {
  const auto is_whole = [&](int value) { return values_[value].varies_in_row(); };
  if (!needs_rows_ && std::ranges::all_of(outputs, is_whole)) return FinishPointwise(outputs);

  std::string per_row;
  for (int value = 0; value < std::ssize(values_); ++value) {
    if (!is_whole(value)) per_row += Definition(value, Expression(value));
  }
  std::string element_stores = DefineElements(outputs);
  std::string row_stores;
  int word = inputs_;
  for (const int output : outputs) {
    const Value& value = values_[output];
    absl::StrAppend(is_whole(output) ? &element_stores : &row_stores,
                    ElementOf(word++, value.dtype, value.granularity), " = ", NameOf(output),
                    ";\n");
  }
  if (word >= kMaxWords) return Declined();
  constexpr uint64_t kElementsPerThread = 4;
  const auto threads = static_cast<int>(
      std::clamp<uint64_t>(std::bit_ceil(columns_ / kElementsPerThread), 32, kMaxThreads));
  const Thunk thunk = KernelThunk(
      word + 1, absl::StrFormat(kRowTemplate, word, per_row, element_stores, row_stores), threads);
  return [thunk, rows = rows_, columns = columns_](Launcher& launcher, const Tensors& tensors) {
    return launcher.Launch(thunk, tensors, {columns}, rows);
  };
}

}  // namespace partita::gpu
