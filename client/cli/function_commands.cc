#include <map>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "client/cli/commands.h"
#include "client/cli/files.h"
#include "client/cli/signature.h"
#include "formats/io/text.h"

namespace partita::cli {
namespace {

std::string InMilliseconds(int64_t nanos) {
  return absl::StrFormat("%.3f ms", static_cast<double>(nanos) / 1e6);
}

// Protobuf's maps have no order, so they are sorted to keep the output stable.
template <typename Value>
std::map<std::string, Value> Sorted(const google::protobuf::Map<std::string, Value>& map) {
  return {map.begin(), map.end()};
}

void FormatShape(std::string* out, const v1::Shape& shape) { *out += DimsToString(shape.sizes()); }

void PrintUsage(const v1::DescribeFunctionResponse& response, const Output& output) {
  const v1::CallStatistics& statistics = response.statistics();
  std::string runs = absl::StrCat("runs: ", statistics.calls());
  if (statistics.calls() > 0) {
    absl::StrAppend(&runs, ", ", statistics.failures(), " failed, mean ",
                    InMilliseconds(statistics.total_nanos() / statistics.calls()), ", longest ",
                    InMilliseconds(statistics.longest_nanos()));
  }
  output.Line(runs);
  output.Line(absl::StrCat("specialisations: ", response.specialization_count()));
  for (const v1::Specialization& plan : response.specializations()) {
    output.Line(absl::StrCat("  (", absl::StrJoin(plan.input_shapes(), ", ", FormatShape),
                             "): ", plan.calls(), " runs"));
  }
}

}  // namespace

absl::Status Register(const CommandContext& context, const std::string& path, bool replace) {
  ASSIGN_OR_RETURN(std::string bytes, ReadInput(path));
  v1::RegisterFunctionsRequest request;
  request.set_container(context.container);
  request.set_replace(replace);
  if (std::string text = DecodeIfHasBom(bytes); IsText(text)) {
    RETURN_IF_ERROR(WithContext(CheckUtf8(text), path));
    request.set_library_text(std::move(text));
  } else {
    request.set_library_bytes(std::move(bytes));
  }
  const auto response =
      context.CallAndReport<v1::RegisterFunctionsResponse>("RegisterFunctions", request);
  RETURN_IF_ERROR(absl::IsInvalidArgument(response.status()) ? WithContext(response.status(), path)
                                                             : response.status());
  for (const std::string& name : response->added()) context.output.Line("added " + name);
  for (const std::string& name : response->replaced()) context.output.Line("replaced " + name);
  for (const std::string& name : response->unchanged()) context.output.Line("unchanged " + name);
  return absl::OkStatus();
}

absl::Status ListFunctions(const CommandContext& context) {
  v1::ListFunctionsRequest request;
  request.set_container(context.container);
  ASSIGN_OR_RETURN(const auto response,
                   context.CallAndReport<v1::ListFunctionsResponse>("ListFunctions", request));
  for (const v1::Function& function : response.functions())
    context.output.Line(FormatSignature(function));
  return absl::OkStatus();
}

absl::Status DescribeFunction(const CommandContext& context, const std::string& name) {
  ASSIGN_OR_RETURN(const v1::DescribeFunctionResponse response, context.Describe(name));
  const v1::Function& function = response.function();
  Output& output = context.output;
  output.Line(FormatSignature(function));
  if (!function.description().empty()) output.Line(function.description());
  output.Line(absl::StrCat("nodes: ", function.node_count()));
  if (!response.callees().empty())
    output.Line(absl::StrCat("calls: ", absl::StrJoin(response.callees(), ", ")));
  if (!response.stateful_ops().empty()) {
    output.Line("stateful ops: " +
                absl::StrJoin(Sorted(response.stateful_ops()), ", ", absl::PairFormatter(" x")));
  }
  for (const auto& [key, value] : Sorted(function.attributes()))
    output.Line(absl::StrCat("attribute ", key, ": ", value));
  output.Line(absl::StrCat("fingerprint: ", function.fingerprint()));
  if (response.problem().empty()) {
    PrintUsage(response, output);
  } else {
    output.Line(absl::StrCat("cannot run: ", response.problem()));
  }
  return output.AddReply(response);
}

absl::Status DeleteFunctions(const CommandContext& context, const std::vector<std::string>& names) {
  v1::DeleteFunctionsRequest request;
  request.set_container(context.container);
  request.mutable_names()->Assign(names.begin(), names.end());
  return context.Call<v1::DeleteFunctionsResponse>("DeleteFunctions", request).status();
}

absl::Status Differentiate(const CommandContext& context, const Derivative& derivative) {
  v1::DifferentiateRequest request;
  request.set_container(context.container);
  request.set_function(derivative.function);
  request.mutable_inputs()->Assign(derivative.inputs.begin(), derivative.inputs.end());
  request.mutable_outputs()->Assign(derivative.outputs.begin(), derivative.outputs.end());
  request.set_prefix(derivative.prefix);
  request.set_replace(derivative.replace);
  ASSIGN_OR_RETURN(const auto response,
                   context.CallAndReport<v1::DifferentiateResponse>("Differentiate", request));
  for (const v1::Function* made : {&response.forward(), &response.backward(), &response.gradient()})
    context.output.Line(FormatSignature(*made));
  return absl::OkStatus();
}

}  // namespace partita::cli
