// Kernels for all versions of ParseExample and ParseSequenceExample, and for DecodeJSONExample.

#include "formats/records/example.h"

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "kernels/cpu/common/interruptible_copy.h"
#include "kernels/cpu/common/rows.h"
#include "kernels/cpu/common/strided_copy.h"
#include "kernels/cpu/sparse/sparse_tensor.h"
#include "kernels/cpu/text/strings.h"
#include "kernels/framework/kernel.h"
#include "kernels/ops/data/example.h"
#include "tensor/interrupt.h"

namespace partita {
namespace {

int64_t LengthOf(const Tensor& values) {
  PollInterrupt();
  return values.valid() ? values.size() : 0;
}

// The values of one feature, or of one feature list, across all the examples.
struct Column {
  bool is_list() const { return !starts.empty(); }
  std::span<const Tensor> CellsOf(int64_t row) const {
    PollInterrupt();
    if (!is_list()) return std::span(cells).subspan(row, 1);
    return std::span(cells).subspan(starts[row], starts[row + 1] - starts[row]);
  }
  int64_t LongestCell() const {
    int64_t longest = 0;
    for (const Tensor& values : cells) longest = std::max(longest, LengthOf(values));
    return longest;
  }
  int64_t MostSteps() const {
    int64_t most = 0;
    for (size_t i = 1; i < starts.size(); ++i) most = std::max(most, starts[i] - starts[i - 1]);
    return most;
  }

  // The values of each example, or of each step of a list. A tensor is not valid() where the
  // feature is absent.
  std::vector<Tensor> cells;
  // For a list, where each example's steps start in `cells`, followed by where the last ends.
  std::vector<int64_t> starts;
  std::vector<bool> has_list;
};

using Columns = absl::flat_hash_map<std::string_view, Column>;

// Parses a batch of examples into columns, and then writes those to the op's outputs.
class ExampleBatch {
 public:
  ExampleBatch(const ExampleRequest& request, KernelContext& context)
      : request_(request),
        context_(context),
        shape_(context.input(0).shape()),
        rows_(shape_.num_elements()),
        budget_(context) {}

  absl::Status Run() {
    RETURN_IF_ERROR(AddColumns(request_.features, features_));
    RETURN_IF_ERROR(AddColumns(request_.lists, lists_));
    for (auto& [key, column] : features_) {
      PollInterrupt(rows_ * int64_t{sizeof(Tensor)});
      column.cells.resize(rows_);
    }
    for (auto& [key, column] : lists_)
      column = {.starts = {0}, .has_list = std::vector<bool>(rows_)};
    for (int64_t row = 0; row < rows_; ++row) {
      PollInterrupt(16 * std::ssize(context_.input(0).data<std::string>()[row]));
      if (const absl::Status status = Parse(row); !status.ok())
        return WithContext(status, NameOf(row));
    }
    RETURN_IF_ERROR(Emit(request_.features, features_));
    return Emit(request_.lists, lists_);
  }

 private:
  absl::Status AddColumns(const FeatureSet& wanted, Columns& columns) {
    for (const SparseFeature& feature : wanted.sparse) columns.try_emplace(feature.key);
    for (const DenseFeature& feature : wanted.dense) columns.try_emplace(feature.key);
    for (const RaggedFeature& feature : wanted.ragged) columns.try_emplace(feature.key);
    return context_.RequireMemory(rows_, std::ssize(columns) * int64_t{sizeof(Tensor)});
  }

  absl::Status Parse(int64_t row) {
    const std::string& bytes = context_.input(0).data<std::string>()[row];
    const auto place_for = [&](std::string_view key) {
      const auto found = features_.find(key);
      return found == features_.end() ? nullptr : &found->second.cells[row];
    };
    if (!request_.is_sequence) return ParseExample(bytes, context_.allocator(), place_for);
    const auto steps_for = [&](std::string_view key) -> std::vector<Tensor>* {
      const auto found = lists_.find(key);
      if (found == lists_.end()) return nullptr;
      Column& column = found->second;
      column.has_list[row] = true;
      // If two lists have the same name, the later one counts.
      column.cells.resize(column.starts[row]);
      return &column.cells;
    };
    RETURN_IF_ERROR(ParseSequenceExample(bytes, context_.allocator(), place_for, steps_for));
    for (auto& [key, column] : lists_) column.starts.push_back(std::ssize(column.cells));
    return absl::OkStatus();
  }

  absl::Status Emit(const FeatureSet& wanted, const Columns& columns) {
    for (const SparseFeature& feature : wanted.sparse)
      RETURN_IF_ERROR(EmitSparse(feature, columns.at(feature.key)));
    for (const DenseFeature& feature : wanted.dense) {
      const Column& column = columns.at(feature.key);
      RETURN_IF_ERROR(CheckType(feature.key, column, feature.values));
      RETURN_IF_ERROR(column.is_list() ? EmitDenseList(feature, column)
                                       : EmitDense(feature, column));
    }
    for (const RaggedFeature& feature : wanted.ragged)
      RETURN_IF_ERROR(EmitRagged(feature, columns.at(feature.key)));
    return absl::OkStatus();
  }

  absl::Status EmitSparse(const SparseFeature& feature, const Column& column) {
    RETURN_IF_ERROR(EmitValues(feature.key, column, feature.values));
    Dims dims = shape_.dims();
    if (column.is_list()) dims.push_back(column.MostSteps());
    dims.push_back(column.LongestCell());
    RETURN_IF_ERROR(context_.AllocateOutput(
        feature.indices, {context_.output(feature.values).size(), std::ssize(dims)}));
    auto* out = context_.output(feature.indices).mutable_data<int64_t>();
    for (int64_t row = 0; row < rows_; ++row) {
      const std::span<const Tensor> cells = column.CellsOf(row);
      for (int64_t step = 0; step < std::ssize(cells); ++step) {
        for (int64_t i = 0; i < LengthOf(cells[step]); ++i) {
          if (shape_.rank() > 0) *out++ = row;
          if (column.is_list()) *out++ = step;
          *out++ = i;
        }
      }
    }
    return context_.SetOutput(feature.shape, Tensor::Of<int64_t>({std::ssize(dims)}, dims));
  }

  absl::Status EmitRagged(const RaggedFeature& feature, const Column& column) {
    RETURN_IF_ERROR(EmitValues(feature.key, column, feature.values));
    std::vector<int64_t> splits = {0};
    for (const Tensor& values : column.cells) splits.push_back(splits.back() + LengthOf(values));
    RETURN_IF_ERROR(OutputIntegers(context_, feature.splits, splits));
    return feature.outer_splits ? OutputIntegers(context_, *feature.outer_splits, column.starts)
                                : absl::OkStatus();
  }

  absl::Status EmitDense(const DenseFeature& feature, const Column& column) {
    const Tensor& fallback = context_.input(feature.fallback);
    Dims dims(feature.shape.dims().begin(), feature.shape.dims().end());
    const bool is_open = !dims.empty() && dims[0] < 0;
    if (is_open) dims[0] = 1;
    ASSIGN_OR_RETURN(const Shape block_shape, Shape::Create(dims));
    const int64_t block = block_shape.num_elements();
    if (is_open) dims[0] = block == 0 ? 0 : column.LongestCell() / block;
    RETURN_IF_ERROR(context_.AllocateOutput(feature.values, Join(shape_.dims(), dims)));
    Tensor& dense = context_.output(feature.values);
    if (is_open)
      RETURN_IF_ERROR(StridedCopy::Fill(dense.dtype(), dense.size())
                          .Run(context_, fallback.data(), dense.mutable_data()));

    const int64_t row_size = Shape(dims).num_elements();
    for (int64_t row = 0; row < rows_; ++row) {
      const bool is_absent = !is_open && !column.cells[row].valid();
      if (is_absent && fallback.size() == 0) return Absent(row, feature);
      const Tensor& values = is_absent ? fallback : column.cells[row];
      const int64_t length = LengthOf(values);
      if (is_open && block > 0 ? length % block != 0 : length != row_size)
        return Misfit(row, feature, length);
      RETURN_IF_ERROR(CopyAt(values, dense, row * row_size));
    }
    return absl::OkStatus();
  }

  // Examples with fewer steps than the longest are padded with zeros.
  absl::Status EmitDenseList(const DenseFeature& feature, const Column& column) {
    const int64_t steps = column.MostSteps();
    const Dims dims = Join(Join(shape_.dims(), Dims{steps}), feature.shape.dims());
    RETURN_IF_ERROR(AllocateZeroedOutput(context_, feature.values, dims));
    Tensor& dense = context_.output(feature.values);
    if (feature.lengths) RETURN_IF_ERROR(context_.AllocateOutput(*feature.lengths, shape_.dims()));
    const int64_t step_size = dense.shape().Product(shape_.rank() + 1, dense.rank());
    for (int64_t row = 0; row < rows_; ++row) {
      if (!column.has_list[row] && !feature.may_be_absent) return Absent(row, feature);
      const std::span<const Tensor> cells = column.CellsOf(row);
      for (int64_t step = 0; step < std::ssize(cells); ++step) {
        if (LengthOf(cells[step]) != step_size) return Misfit(row, feature, LengthOf(cells[step]));
        RETURN_IF_ERROR(CopyAt(cells[step], dense, (row * steps + step) * step_size));
      }
      if (feature.lengths)
        context_.output(*feature.lengths).mutable_data<int64_t>()[row] = std::ssize(cells);
    }
    return absl::OkStatus();
  }

  // Outputs all of a feature's values, one example after another.
  absl::Status EmitValues(const std::string& key, const Column& column, int output) {
    RETURN_IF_ERROR(CheckType(key, column, output));
    int64_t total = 0;
    for (const Tensor& values : column.cells) total += LengthOf(values);
    RETURN_IF_ERROR(context_.AllocateOutput(output, {total}));
    int64_t offset = 0;
    for (const Tensor& values : column.cells) {
      RETURN_IF_ERROR(CopyAt(values, context_.output(output), offset));
      offset += LengthOf(values);
    }
    return absl::OkStatus();
  }

  absl::Status CopyAt(const Tensor& values, Tensor& output, int64_t offset) {
    if (!values.valid()) return absl::OkStatus();
    const DType dtype = values.dtype();
    // Strings are charged to the budget, because a default is repeated for each example and a key
    // may be asked for many times.
    if (dtype == DType::kString)
      RETURN_IF_ERROR(budget_.Spend(HeapBytes(dtype, values.data(), values.size())));
    InterruptibleCopy(dtype, values.data(), output.mutable_data() + offset * DTypeSize(dtype),
                      values.size());
    return absl::OkStatus();
  }

  absl::Status CheckType(const std::string& key, const Column& column, int output) const {
    for (int64_t row = 0; row < rows_; ++row) {
      for (const Tensor& values : column.CellsOf(row)) {
        if (!values.valid() || values.dtype() == context_.output_dtype(output)) continue;
        return InvalidArgument(NameOf(row), ": feature '", key, "' is ", values.dtype(), ", not ",
                               context_.output_dtype(output));
      }
    }
    return absl::OkStatus();
  }

  absl::Status Absent(int64_t row, const DenseFeature& feature) const {
    return InvalidArgument(NameOf(row), ": feature '", feature.key, "' is required, but absent");
  }

  absl::Status Misfit(int64_t row, const DenseFeature& feature, int64_t length) const {
    return InvalidArgument(NameOf(row), ": feature '", feature.key, "' has ", length,
                           " values, which do not fit shape ", feature.shape);
  }

  std::string NameOf(int64_t row) const {
    if (!request_.names) return absl::StrCat("example ", row);
    return absl::StrCat("example '", context_.input(*request_.names).data<std::string>()[row], "'");
  }

  const ExampleRequest& request_;
  KernelContext& context_;
  // The shape of the batch of examples, which is a scalar or a vector.
  const Shape& shape_;
  int64_t rows_;
  StringBudget budget_;
  Columns features_;
  Columns lists_;
};

absl::Status ParseExamples(const ExampleRequest& request, KernelContext& context) {
  return ExampleBatch(request, context).Run();
}

absl::StatusOr<Kernel> MakeParseExamples(const OpContext& op) {
  ASSIGN_OR_RETURN(ExampleRequest request, ExampleRequest::Of(op));
  return MakeKernel(ParseExamples, std::move(request));
}

absl::Status DecodeJson(KernelContext& context) {
  return MapStrings(context, [&](const std::string& json, std::string& bytes) -> absl::Status {
    ASSIGN_OR_RETURN(bytes, ExampleFromJson(json));
    return absl::OkStatus();
  });
}

}  // namespace

void AddExampleKernels(KernelRegistry& kernels) {
  for (const char* name :
       {"ParseExample", "ParseExampleV2", "ParseSingleExample", "ParseSequenceExample",
        "ParseSequenceExampleV2", "ParseSingleSequenceExample"})
    kernels.Add(name, MakeParseExamples);
  kernels.Add("DecodeJSONExample", DecodeJson);
}

}  // namespace partita
