// Reads the tensors of a :predict request, in row format ("instances") or columnar format
// ("inputs").

#include <map>

#include "absl/strings/str_join.h"
#include "server/api/serving/json/array.h"
#include "server/api/serving/json/requests.h"
#include "tensor/errors.h"

namespace partita {
namespace {

using Type = JsonCursor::Type;

// Whether the value's keys are the names of inputs.
bool HasNames(const JsonCursor& json) { return json.type() == Type::kObject && !json.IsBase64(); }

class InputReader {
 public:
  InputReader(const Signature& signature, Allocator& allocator)
      : signature_(signature), allocator_(allocator) {
    for (const auto& [name, port] : signature.inputs) inputs_.emplace(name, Input{name, port});
  }

  absl::Status ReadRows(JsonCursor json) {
    if (json.type() != Type::kList)
      return InvalidArgument("Expecting 'instances' to be an list/array");
    json.Enter();
    if (!json.Next()) return InvalidArgument("No values in 'instances' array");
    const bool has_names = HasNames(json);
    if (!has_names) RETURN_IF_ERROR(RequireOneInput("instances is a plain list"));
    int64_t row = 0;
    do {
      if (HasNames(json) != has_names) {
        return InvalidArgument("'instances' mixes objects with other values (Expecting ",
                               has_names ? "object but got list" : "value/list but got object",
                               " at item ", row, ")");
      }
      const absl::Status status = has_names ? ReadRow(json, row) : Append(SoleInput(), json);
      if (!status.ok())
        return WithContext(status, "Failed to process element: ", row, " of 'instances' list");
      ++row;
    } while (json.Next());
    return absl::OkStatus();
  }

  absl::Status ReadColumns(JsonCursor json) {
    if (!HasNames(json)) {
      RETURN_IF_ERROR(RequireOneInput("inputs is a plain value/list"));
      return Append(SoleInput(), json);
    }
    for (json.Enter(); json.Next();) {
      if (Input* input = Find(json.TakeString()); input != nullptr && !input->array) {
        RETURN_IF_ERROR(Append(*input, json));
      } else {
        json.Skip();
      }
    }
    for (const auto& [name, input] : inputs_) {
      if (!input.array && !input.port.fallback.valid())
        return InvalidArgument("Missing named input: ", name, " in 'inputs' object.");
    }
    return absl::OkStatus();
  }

  absl::StatusOr<NamedTensors> TakeTensors(bool stacks) {
    NamedTensors inputs;
    for (auto& [name, input] : inputs_) {
      if (!input.array) continue;
      absl::StatusOr<Tensor> tensor = input.array->TakeTensor(stacks);
      RETURN_IF_ERROR(WithContext(tensor.status(), "input '", name, "'"));
      inputs.emplace(name, *std::move(tensor));
    }
    return inputs;
  }

 private:
  struct Input {
    int64_t rows() const { return array ? array->rows() : 0; }

    std::string_view name;
    const Signature::Port& port;
    // Empty until the request gives it.
    std::optional<JsonArray> array;
  };

  Input& SoleInput() { return inputs_.begin()->second; }

  Input* Find(std::string_view name) {
    const auto found = inputs_.find(name);
    return found == inputs_.end() ? nullptr : &found->second;
  }

  absl::Status RequireOneInput(std::string_view finding) const {
    if (signature_.inputs.size() == 1) return absl::OkStatus();
    return InvalidArgument(finding, ", but signature '", signature_.name, "' has ",
                           signature_.inputs.size(),
                           " inputs, so they must be given in objects, by name");
  }

  absl::Status ReadRow(JsonCursor& json, int64_t row) {
    for (json.Enter(); json.Next();) {
      const std::string_view name = json.TakeString();
      Input* input = Find(name);
      if (input == nullptr)
        return InvalidArgument("the signature does not have named input: ", name);
      if (const int64_t rows = input->rows(); rows != row) {
        return InvalidArgument("input '", name, "': ",
                               rows > row ? "it is given twice" : "the instances before lack it");
      }
      RETURN_IF_ERROR(Append(*input, json));
    }
    for (const auto& [name, input] : inputs_) {
      if (input.rows() > row || (!input.array && input.port.fallback.valid())) continue;
      const auto key = [](std::string* out, const auto& entry) { *out += entry.first; };
      return InvalidArgument("input '", name, "' is missing (keys must be equal to: ",
                             absl::StrJoin(signature_.inputs, ",", key), ")");
    }
    return absl::OkStatus();
  }

  absl::Status Append(Input& input, JsonCursor& json) {
    if (!input.array) {
      absl::StatusOr<JsonArray> array = JsonArray::Create(input.port.dtype, allocator_);
      RETURN_IF_ERROR(WithContext(array.status(), "input '", input.name, "'"));
      input.array = *std::move(array);
    }
    return WithContext(input.array->Append(json), "input '", input.name, "'");
  }

  const Signature& signature_;
  Allocator& allocator_;
  std::map<std::string_view, Input> inputs_;
};

}  // namespace

absl::StatusOr<NamedTensors> ReadJsonInputs(const JsonRequest& request, const Signature& signature,
                                            Allocator& allocator) {
  if (!request.instances && !request.inputs)
    return InvalidArgument("Missing 'inputs' or 'instances' key");
  if (request.instances && request.inputs)
    return InvalidArgument("Not formatted correctly expecting only one of 'inputs' or 'instances'");
  InputReader reader(signature, allocator);
  RETURN_IF_ERROR(request.instances ? reader.ReadRows(*request.instances)
                                    : reader.ReadColumns(*request.inputs));
  return reader.TakeTensors(/*stacks=*/request.instances.has_value());
}

}  // namespace partita
