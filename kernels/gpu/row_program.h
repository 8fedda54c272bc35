#ifndef PARTITA_KERNELS_GPU_ROW_PROGRAM_H_
#define PARTITA_KERNELS_GPU_ROW_PROGRAM_H_

#include <functional>
#include <string>
#include <vector>

#include "kernels/framework/fused_program.h"
#include "kernels/gpu/launcher.h"

namespace partita::gpu {

// Builds one generated kernel from elementwise formulas and row reductions over one matrix. Each
// thread block handles a row. The kernel recomputes elements for each reduction, since their inputs
// come from the cache and a row would not fit in registers.
class RowProgram {
 public:
  using Granularity = FusedProgram::Granularity;
  // Launches the kernel on the inputs and then the outputs. An output may be the same tensor as an
  // input of the same size and kind.
  using Launch = std::function<absl::Status(Launcher&, const Tensors&)>;

  // Neither may be zero.
  RowProgram(int64_t rows, int64_t columns) : rows_(rows), columns_(columns) {}

  // Each of these gives the number of a new value. Inputs come first.
  int Input(DType dtype, Granularity granularity);
  // Applies a formula (see formulas.h) to other values. The result must be kAll or kPerRow.
  int Compute(DType dtype, Granularity granularity, std::string_view formula,
              std::vector<int> operands);
  // The position of an element in its row.
  int Column();
  // `combine` is as for Reducer.
  int Reduce(std::string_view combine, int operand);

  // The steps of a softmax, for the ops that are built on it.
  struct Exponentials {
    // The values x - max(x), exp(x - max(x)), and the sum of those over the row.
    int shifted = 0;
    int powers = 0;
    int total = 0;
  };
  Exponentials Exponentiate(int operand);
  int Softmax(const Exponentials& parts);

  absl::StatusOr<Launch> Finish(const std::vector<int>& outputs) const;

 private:
  struct Value {
    bool varies_in_row() const {
      return granularity == Granularity::kAll || granularity == Granularity::kPerColumn;
    }

    DType dtype = DType::kInvalid;
    Granularity granularity = Granularity::kAll;
    // Both are empty for an input.
    std::string formula;
    std::string combine;
    std::vector<int> operands;
  };

  int Add(Value value);
  std::string Definition(int value, std::string_view expression) const;
  std::string Expression(int value) const;
  // The source that defines those of the values that vary within a row, and all such values that
  // they depend on.
  std::string DefineElements(const std::vector<int>& values) const;
  absl::StatusOr<Launch> FinishPointwise(const std::vector<int>& outputs) const;

  int64_t rows_;
  int64_t columns_;
  int inputs_ = 0;
  bool needs_rows_ = false;
  std::vector<Value> values_;
};

}  // namespace partita::gpu

#endif  // PARTITA_KERNELS_GPU_ROW_PROGRAM_H_
