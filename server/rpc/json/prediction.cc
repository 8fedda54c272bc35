// JsonPrediction. Values go straight into arrays, with no tree between.

#include <limits>

#include "boost/json/basic_parser_impl.hpp"
#include "server/rpc/json/requests.h"
#include "server/rpc/json/syntax.h"

namespace partita {
namespace {

using Kind = JsonArray::Kind;

// Takes the events of a document. Each returns false once it has failed.
class PredictionReader {
 public:
  explicit PredictionReader(JsonPrediction::SoleInput sole_input)
      : sole_input_(std::move(sole_input)) {}

  const absl::Status& status() const { return status_; }
  // The input that is being read, for a message.
  std::string Subject() const {
    if (array_ == nullptr) return "the request";
    const std::string name = name_ != nullptr ? *name_ : sole_input_(request_.signature);
    if (name.empty()) return request_.is_by_row ? "'instances'" : "'inputs'";
    return absl::StrCat("input '", name, "'");
  }

  absl::StatusOr<JsonPrediction> Finish() {
    if (!has_values_) return InvalidArgument("the request has neither 'instances' nor 'inputs'");
    return std::move(request_);
  }

  bool OpenObject() {
    if (++depth_ == 1 || part_ == Part::kOther) return true;
    if (part_ == Part::kSignature || base64_ != Base64::kNone)
      return Fail("an object is out of place");
    if (request_.is_by_row && depth_ == 2) return Fail("'instances' must be a list");
    is_object_new_ = true;
    return true;
  }

  bool Key(std::string_view key) {
    if (depth_ == 1) return StartPart(key);
    if (part_ == Part::kOther) return true;
    const bool is_first = std::exchange(is_object_new_, false);
    if (is_first && key == "b64") {
      base64_ = Base64::kExpected;
      return true;
    }
    if (depth_ != named_depth() || base64_ != Base64::kNone)
      return Fail("an object here must be {\"b64\": \"…\"}");
    return StartInput(key, is_first);
  }

  bool CloseObject() {
    const int closed = depth_--;
    if (closed == 1 || part_ == Part::kOther) return true;
    if (std::exchange(base64_, Base64::kNone) != Base64::kNone) return true;
    if (closed != named_depth()) return Fail("an object here must be {\"b64\": \"…\"}");
    if (std::exchange(is_object_new_, false) && !StartNames()) return false;
    return !request_.is_by_row || FinishRow();
  }

  bool OpenList() {
    if (++depth_ == 1) return Fail("it must be an object");
    if (part_ == Part::kOther) return true;
    return IsValueExpected() && (array_->Open() || FailRagged());
  }

  bool CloseList() {
    const bool ends_rows = --depth_ == 1 && request_.is_by_row;
    if (part_ == Part::kOther) return true;
    if (ends_rows && named_rows_ > 0) {
      for (auto& [name, array] : request_.named) array.Close();
      return true;
    }
    if (ends_rows && array_->rows() == 0) return Fail("it is empty");
    return array_->Close() || FailRagged();
  }

  bool Value(Kind kind, uint64_t bits) {
    if (part_ == Part::kOther) return depth_ > 0 || Fail("it must be an object");
    return IsValueExpected() && IsInList() && (array_->Add(kind, bits) || FailRagged());
  }

  bool Text(std::string text) {
    if (part_ == Part::kSignature) request_.signature = text;
    if (part_ != Part::kValues) return depth_ > 0 || Fail("it must be an object");
    if (base64_ == Base64::kExpected) {
      absl::StatusOr<std::string> bytes = DecodeBase64(text);
      if (!bytes.ok()) return Fail(bytes.status().message());
      text = *std::move(bytes);
      base64_ = Base64::kRead;
    }
    return IsValueExpected() && IsInList() && (array_->AddText(std::move(text)) || FailRagged());
  }

  bool Null() { return (part_ == Part::kOther && depth_ > 0) || Fail("null is not a value"); }

 private:
  enum class Part : uint8_t { kOther, kSignature, kValues };
  enum class Base64 : uint8_t { kNone, kExpected, kRead };

  // That of the objects whose keys are the inputs' names.
  int named_depth() const { return request_.is_by_row ? 3 : 2; }

  template <typename... Parts>
  bool Fail(const Parts&... parts) {
    status_ = InvalidArgument(Subject(), ": ", parts...);
    return false;
  }
  bool FailRagged() { return Fail("its lists are ragged near ", array_->Place()); }

  bool IsValueExpected() {
    if (part_ == Part::kSignature) return Fail("'signature_name' must be a string");
    if (base64_ == Base64::kExpected) return Fail("\"b64\" must be a string");
    return array_ != nullptr || Fail("'instances' mixes objects with other values");
  }
  bool IsInList() { return !request_.is_by_row || depth_ > 1 || Fail("it must be a list"); }

  bool StartPart(std::string_view key) {
    array_ = nullptr;
    name_ = nullptr;
    part_ = key == "signature_name" ? Part::kSignature : Part::kOther;
    if (key != "instances" && key != "inputs") return true;
    if (std::exchange(has_values_, true))
      return Fail("it must have only one 'instances' or 'inputs'");
    part_ = Part::kValues;
    request_.is_by_row = key == "instances";
    array_ = &request_.unnamed.emplace();
    return true;
  }

  bool StartNames() {
    if (request_.unnamed && request_.unnamed->rows() > 0)
      return Fail("it mixes objects with other values");
    array_ = nullptr;
    request_.unnamed.reset();
    return true;
  }

  bool StartInput(std::string_view key, bool is_first) {
    if (is_first && !StartNames()) return false;
    auto entry = request_.named.find(key);
    const bool is_new = entry == request_.named.end();
    if (is_new) entry = request_.named.emplace(key, JsonArray()).first;
    name_ = &entry->first;
    array_ = &entry->second;
    if (!request_.is_by_row) return is_new || Fail("it is given twice");
    if (is_new) array_->Open();
    if (array_->rows() > named_rows_) return Fail("instance ", named_rows_, " gives it twice");
    return array_->rows() == named_rows_ || Fail("the instances before ", named_rows_, " lack it");
  }

  bool FinishRow() {
    for (auto& [name, array] : request_.named) {
      name_ = &name;
      array_ = &array;
      if (array.rows() == named_rows_) return Fail("instance ", named_rows_, " lacks it");
    }
    ++named_rows_;
    array_ = nullptr;
    return true;
  }

  const JsonPrediction::SoleInput sole_input_;
  JsonPrediction request_;
  absl::Status status_;
  // How many lists and objects are open.
  int depth_ = 0;
  Part part_ = Part::kOther;
  bool has_values_ = false;
  // Whether the innermost object has had no key yet, which will tell what it is.
  bool is_object_new_ = false;
  Base64 base64_ = Base64::kNone;
  int64_t named_rows_ = 0;
  // Where values go now, and its name if it has one.
  JsonArray* array_ = nullptr;
  const std::string* name_ = nullptr;
};

// The interface that Boost's parser calls.
// NOLINTBEGIN(readability-identifier-naming,readability-named-parameter)
struct Handler {
  using Error = boost::system::error_code;
  using Text = boost::json::string_view;

  explicit Handler(JsonPrediction::SoleInput sole_input) : reader(std::move(sole_input)) {}

  static constexpr size_t max_object_size = std::numeric_limits<size_t>::max();
  static constexpr size_t max_array_size = max_object_size;
  static constexpr size_t max_key_size = max_object_size;
  static constexpr size_t max_string_size = max_object_size;

  static bool on_document_begin(Error&) { return true; }
  static bool on_document_end(Error&) { return true; }
  static bool on_number_part(Text, Error&) { return true; }
  static bool on_comment_part(Text, Error&) { return true; }
  static bool on_comment(Text, Error&) { return true; }
  bool on_object_begin(Error& error) { return GoOn(reader.OpenObject(), error); }
  bool on_object_end(size_t, Error& error) { return GoOn(reader.CloseObject(), error); }
  bool on_array_begin(Error& error) { return GoOn(reader.OpenList(), error); }
  bool on_array_end(size_t, Error& error) { return GoOn(reader.CloseList(), error); }
  bool on_key_part(Text part, size_t, Error&) { return Extend(part); }
  bool on_key(Text last, size_t, Error& error) { return GoOn(reader.Key(Whole(last)), error); }
  bool on_string_part(Text part, size_t, Error&) { return Extend(part); }
  bool on_string(Text last, size_t, Error& error) { return GoOn(reader.Text(Whole(last)), error); }
  bool on_int64(int64_t value, Text, Error& error) {
    return GoOn(reader.Value(Kind::kInteger, value), error);
  }
  bool on_uint64(uint64_t value, Text, Error& error) {
    return GoOn(reader.Value(Kind::kUnsigned, value), error);
  }
  bool on_double(double value, Text, Error& error) {
    return GoOn(reader.Value(Kind::kReal, std::bit_cast<uint64_t>(value)), error);
  }
  bool on_bool(bool value, Error& error) {
    return GoOn(reader.Value(Kind::kBool, value ? 1 : 0), error);
  }
  bool on_null(Error& error) { return GoOn(reader.Null(), error); }

  static bool GoOn(bool is_fine, Error& error) {
    if (!is_fine) error = boost::json::error::syntax;
    return is_fine;
  }
  bool Extend(Text part) {
    text += part;
    return true;
  }
  std::string Whole(Text last) { return std::exchange(text, {}).append(last); }

  PredictionReader reader;
  std::string text;
};
// NOLINTEND(readability-identifier-naming,readability-named-parameter)

}  // namespace

absl::StatusOr<JsonPrediction> JsonPrediction::Parse(std::string_view body, SoleInput sole_input) {
  std::string storage;
  body = AsUtf8Json(body, storage);
  boost::json::basic_parser<Handler> parser(JsonSyntax(), std::move(sole_input));
  boost::system::error_code error;
  const size_t used = parser.write_some(/*more=*/false, body.data(), body.size(), error);
  PredictionReader& reader = parser.handler().reader;
  RETURN_IF_ERROR(reader.status());
  if (!error && used < body.size()) error = boost::json::error::extra_data;
  if (error)
    return InvalidArgument(reader.Subject(), ": bad JSON at byte ", used, ": ", error.message());
  return reader.Finish();
}

absl::StatusOr<NamedTensors> JsonPrediction::TakeInputs(const Signature& chosen,
                                                        Allocator& allocator) {
  if (unnamed) {
    if (chosen.inputs.size() != 1) {
      return InvalidArgument("signature '", chosen.name, "' has ", chosen.inputs.size(),
                             " inputs, so they must be given in objects, by name");
    }
    named.emplace(chosen.inputs.begin()->first, *std::move(unnamed));
  }
  NamedTensors inputs;
  for (auto& [name, array] : named) {
    const auto port = chosen.inputs.find(name);
    // An unknown name is left for the call to refuse. Among columns, TensorFlow Serving passes over
    // it.
    if (port == chosen.inputs.end()) {
      if (is_by_row) inputs.try_emplace(name);
      continue;
    }
    absl::StatusOr<Tensor> tensor = array.TakeTensor(port->second.dtype, allocator);
    RETURN_IF_ERROR(WithContext(tensor.status(), "input '", name, "'"));
    inputs.emplace(name, *std::move(tensor));
  }
  return inputs;
}

}  // namespace partita
