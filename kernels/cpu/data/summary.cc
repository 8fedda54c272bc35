// Kernels for ScalarSummary, HistogramSummary, TensorSummaryV2 and MergeSummary.

#include "formats/records/summary_proto.h"
#include "kernels/cpu/common/sub_op.h"
#include "kernels/framework/attr_value.h"
#include "kernels/framework/kernel.h"

namespace partita {
namespace {

std::string& OutputText(KernelContext& context) {
  return *context.output(0).mutable_data<std::string>();
}

absl::Status Scalars(const SubOp& to_double, KernelContext& context) {
  ASSIGN_OR_RETURN(const Tensor values, to_double.Run(context.env(), context.input(1)));
  OutputText(context) =
      ScalarSummary(context.input(0).values<std::string>(), values.values<double>());
  return absl::OkStatus();
}

absl::Status Histogram(const SubOp& to_double, KernelContext& context) {
  ASSIGN_OR_RETURN(const Tensor values, to_double.Run(context.env(), context.input(1)));
  ASSIGN_OR_RETURN(OutputText(context), HistogramSummary(context.input(0).scalar<std::string>(),
                                                         values.values<double>()));
  return absl::OkStatus();
}

KernelFactory OfDoubles(absl::Status (*run)(const SubOp&, KernelContext&)) {
  return [run](const OpContext& op) -> absl::StatusOr<Kernel> {
    Attrs attrs;
    attrs.Set("DstT", DType::kFloat64);
    ASSIGN_OR_RETURN(SubOp to_double,
                     SubOp::Bind("Cast", {Tensor::MetadataOnly(op.dtype(1), op.shape(1))}, attrs));
    return MakeKernel(run, std::move(to_double));
  };
}

absl::Status WholeTensor(KernelContext& context) {
  ASSIGN_OR_RETURN(OutputText(context),
                   TensorSummary(context.input(0).scalar<std::string>(), context.input(1),
                                 context.input(2).scalar<std::string>()));
  return absl::OkStatus();
}

absl::Status RunMergeSummary(KernelContext& context) {
  std::vector<std::string_view> summaries;
  for (const Tensor* input : context.inputs()) {
    for (const std::string& summary : input->values<std::string>()) summaries.push_back(summary);
  }
  ASSIGN_OR_RETURN(OutputText(context), MergeSummaries(summaries));
  return absl::OkStatus();
}

}  // namespace

void AddSummaryKernels(KernelRegistry& kernels) {
  kernels.Add("ScalarSummary", OfDoubles(Scalars));
  kernels.Add("HistogramSummary", OfDoubles(Histogram));
  kernels.Add("TensorSummaryV2", WholeTensor);
  kernels.Add("MergeSummary", RunMergeSummary);
}

}  // namespace partita
