// The registry of ops, and the parser of the text in which they are declared.

#include "kernels/framework/op_registry.h"

#include <algorithm>
#include <array>
#include <utility>

#include "absl/log/absl_check.h"
#include "absl/log/absl_log.h"
#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "kernels/framework/attr_value.h"

namespace partita {
namespace {

std::vector<std::string_view> SplitAll(std::string_view text, char separator) {
  std::vector<std::string_view> parts = absl::StrSplit(text, separator, absl::SkipWhitespace());
  for (std::string_view& part : parts) part = absl::StripAsciiWhitespace(part);
  return parts;
}

// The second part is empty if the separator is absent.
std::pair<std::string_view, std::string_view> SplitOnce(std::string_view text,
                                                        std::string_view separator) {
  const std::pair<std::string_view, std::string_view> parts =
      absl::StrSplit(text, absl::MaxSplits(separator, 1));
  return {absl::StripAsciiWhitespace(parts.first), absl::StripAsciiWhitespace(parts.second)};
}

std::string_view Unwrap(std::string_view text) { return text.substr(1, text.size() - 2); }

// Parses the declaration of one op. Declarations are part of the program, so a mistake in one is a
// bug and aborts at start-up.
class DeclarationParser {
 public:
  explicit DeclarationParser(std::string_view op) : op_(op) {}

  AttrDef ParseAttr(std::string_view text) const {
    const auto [name, rest] = SplitOnce(text, ":");
    const auto [constraint, default_text] = SplitOnce(rest, " = ");
    const auto [kind, minimum] = SplitOnce(constraint, ">=");
    AttrDef def;
    def.name = name;
    ParseKind(kind, def);
    if (!minimum.empty()) def.minimum = ParseInt(minimum);
    if (!default_text.empty())
      def.default_value = std::make_shared<const AttrValue>(ParseDefault(def.kind, default_text));
    return def;
  }

  std::vector<ArgDef> ParseArgs(std::string_view text, const std::vector<AttrDef>& attrs) const {
    std::vector<ArgDef> args;
    for (const std::string_view item : SplitAll(text, ',')) {
      auto [name, type] = SplitOnce(item, ":");
      ArgDef& arg = args.emplace_back();
      arg.name = name;
      arg.is_ref = absl::ConsumePrefix(&type, "ref ");
      arg.is_host = absl::ConsumePrefix(&type, "host ");
      if (const auto [count, element] = SplitOnce(type, "*"); !element.empty()) {
        arg.number_attr = count;
        type = element;
      }
      const auto attr = std::ranges::find(attrs, type, &AttrDef::name);
      if (attr == attrs.end()) {
        arg.type = ParseDType(type);
      } else if (attr->kind == AttrKind::kTypes) {
        arg.type_list_attr = type;
      } else {
        arg.type_attr = type;
      }
    }
    return args;
  }

 private:
  std::string Mistake(std::string_view text, std::string_view wanted) const {
    return absl::StrCat("in the declaration of ", op_, ", '", text, "' is not ", wanted);
  }

  DType ParseDType(std::string_view name) const {
    const DType dtype = DTypeFromName(name).value_or(DType::kInvalid);
    ABSL_CHECK(dtype != DType::kInvalid) << Mistake(name, "a dtype, such as float32");
    return dtype;
  }

  DTypeSet ParseDTypes(std::string_view choice) const {
    static constexpr std::array<std::pair<std::string_view, DTypeSet>, 9> kGroups = {
        {{"floating", kFloatTypes},
         {"complex", kComplexTypes},
         {"index", kIndexTypes},
         {"signed", kSignedTypes},
         {"unsigned", kUnsignedTypes},
         {"integer", kIntegerTypes},
         {"real", kRealTypes},
         {"number", kNumberTypes},
         {"plain", kPlainTypes}}};
    DTypeSet dtypes;
    for (const std::string_view name : SplitAll(choice, '|')) {
      const auto* group =
          std::ranges::find(kGroups, name, &std::pair<std::string_view, DTypeSet>::first);
      dtypes = dtypes | (group != kGroups.end() ? group->second : DTypeSet{ParseDType(name)});
    }
    return dtypes;
  }

  int64_t ParseInt(std::string_view text) const {
    int64_t value = 0;
    ABSL_CHECK(absl::SimpleAtoi(text, &value)) << Mistake(text, "a number");
    return value;
  }

  float ParseFloat(std::string_view text) const {
    float value = 0;
    ABSL_CHECK(absl::SimpleAtof(text, &value)) << Mistake(text, "a number");
    return value;
  }

  AttrValue ParseDefault(AttrKind kind, std::string_view text) const {
    if (text == "[]" && kind != AttrKind::kShape) return AttrValue::EmptyList(kind);
    switch (kind) {
      case AttrKind::kInt:
        return ParseInt(text);
      case AttrKind::kBool:
        return text == "true";
      case AttrKind::kString:
        return std::string(Unwrap(text));
      case AttrKind::kType:
        return ParseDType(text);
      case AttrKind::kShape:
        return text == "?" ? PartialShape() : PartialShape(Shape());
      case AttrKind::kFloat:
        return ParseFloat(text);
      case AttrKind::kFloats: {
        std::vector<float> values;
        for (const std::string_view item : SplitAll(Unwrap(text), ','))
          values.push_back(ParseFloat(item));
        return values;
      }
      case AttrKind::kInts: {
        std::vector<int64_t> values;
        for (const std::string_view item : SplitAll(Unwrap(text), ','))
          values.push_back(ParseInt(item));
        return values;
      }
      default:
        ABSL_LOG(FATAL) << Mistake(text, "a default that can be declared");
    }
  }

  void ParseKind(std::string_view text, AttrDef& def) const {
    for (int kind = 0; kind < static_cast<int>(AttrKind::kPlaceholder); ++kind) {
      def.kind = static_cast<AttrKind>(kind);
      if (AttrKindName(def.kind) == text) return;
    }
    if (text.starts_with('\'')) {
      def.kind = AttrKind::kString;
      for (const std::string_view choice : SplitAll(text, '|'))
        def.allowed_strings.emplace_back(Unwrap(choice));
    } else if (absl::ConsumePrefix(&text, "list")) {
      def.kind = AttrKind::kTypes;
      def.allowed_types = ParseDTypes(Unwrap(text));
    } else {
      def.kind = AttrKind::kType;
      def.allowed_types = ParseDTypes(text);
    }
  }

  std::string_view op_;
};

}  // namespace

void OpRegistry::Mark(std::initializer_list<std::string_view> names, uint32_t traits, OpRole role) {
  for (const std::string_view name : names) {
    OpDef& op = ops_.at(std::string(name));
    op.traits |= traits;
    if (role != OpRole{}) op.role = role;
  }
}

const OpDef* OpRegistry::Find(std::string_view name) const {
  const auto found = ops_.find(name);
  return found == ops_.end() ? nullptr : &found->second;
}

const OpDef& OpRegistry::Get(std::string_view name) const {
  const OpDef* op = Find(name);
  ABSL_CHECK(op != nullptr) << "no op " << name;
  return *op;
}

OpDef& OpRegistry::Add(std::string_view name, std::string_view signature, std::string_view attrs,
                       ShapeRule shape_rule, uint32_t traits) {
  const auto [row, is_new] = ops_.try_emplace(std::string(name));
  ABSL_CHECK(is_new) << name << " is added twice";
  OpDef& op = row->second;
  op.name = name;
  const DeclarationParser parser(name);
  for (const std::string_view attr : SplitAll(attrs, ';'))
    op.attrs.push_back(parser.ParseAttr(attr));
  const auto [inputs, outputs] = SplitOnce(signature, "->");
  op.inputs = parser.ParseArgs(inputs, op.attrs);
  op.outputs = parser.ParseArgs(outputs, op.attrs);
  op.shape_rule = shape_rule;
  op.traits = traits;
  return op;
}

}  // namespace partita
