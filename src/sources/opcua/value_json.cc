#include "sources/opcua/value_json.h"

#include <span>

#include "base/clock.h"
#include "base/json_text.h"
#include "base/text.h"
#include "base/time_text.h"
#include "sources/opcua/status_code.h"

namespace forebay::opcua {
namespace {

constexpr int kDeepestValue = 32;

std::optional<std::string> TimeText(std::int64_t ticks) {
  constexpr std::int64_t kTicksPerSecond = 10'000'000;
  const std::optional<std::int64_t> second = TimeOfTicks(ticks - ticks % kTicksPerSecond);
  if (!second) return std::nullopt;
  std::string fraction = fmt::format(".{:07}", ticks % kTicksPerSecond);
  fraction.erase(fraction.find_last_not_of(".0") + 1);
  return FormatMicros(*second).substr(0, 19) + fraction + "Z";
}

std::string ExpandedNodeText(WireReader& in, const Namespaces& namespaces) {
  const auto form = in.Take<std::uint8_t>();
  NodeId node = in.Node(form & kVariantTypeBits);
  std::string prefix;
  if ((form & 0x80) != 0) {
    prefix = NamespacePrefix(1, {"", std::string(in.String().value_or(""))});
    node.space = 0;
  }
  if ((form & 0x40) != 0) prefix = fmt::format("svr={};{}", in.Take<std::uint32_t>(), prefix);
  return prefix + FormatNode(node, namespaces);
}

class JsonWriter {
 public:
  JsonWriter(const Definitions& definitions, std::set<NodeId>& wanted, Buffer& out)
      : definitions_(definitions), wanted_(wanted), out_(out) {}

  void Variant(WireReader& in) {
    const auto mask = in.Take<std::uint8_t>();
    const Structure::Field field{.type = static_cast<BuiltIn>(mask & kVariantTypeBits)};
    if (field.type == BuiltIn::kNone) return out_.Append("null");
    if ((mask & 0x80) == 0) return One(field, in);
    // The dimensions follow the items, so a matrix is read twice.
    const std::size_t start = out_.size();
    WireReader again = in;
    Array(field, in);
    if ((mask & 0x40) == 0) return;
    const std::vector<std::size_t> dimensions = Dimensions(in);
    const std::size_t items = again.Length().value_or(0);
    if (dimensions.size() < 2 || items == 0) return;
    if (Product(dimensions) != items) return in.Fail();
    out_.Resize(start);
    Matrix(field, dimensions, again);
    if (!again.ok()) in.Fail();
  }

 private:
  static std::vector<std::size_t> Dimensions(WireReader& in) {
    const std::size_t count = in.Length().value_or(0);
    if (count > kDeepestValue) in.Fail();
    std::vector<std::size_t> dimensions;
    while (in.ok() && dimensions.size() < count)
      dimensions.push_back(std::max(in.Take<std::int32_t>(), 0));
    return dimensions;
  }

  static std::size_t Product(const std::vector<std::size_t>& dimensions) {
    std::size_t product = 1;
    for (const std::size_t length : dimensions)
      product = std::min(product * length, ValueReader::kMaxJsonBytes);
    return product;
  }

  void Array(const Structure::Field& field, WireReader& in) {
    const std::optional<std::size_t> length = in.Length();
    length ? Matrix(field, std::array{*length}, in) : out_.Append("null");
  }

  void Matrix(const Structure::Field& field, std::span<const std::size_t> dimensions,
              WireReader& in) {
    if (dimensions.empty()) return One(field, in);
    out_.Append('[');
    for (std::size_t i = 0; i < dimensions.front() && in.ok(); ++i) {
      if (i > 0) out_.Append(',');
      Matrix(field, dimensions.subspan(1), in);
    }
    out_.Append(']');
  }

  // Some of what is written is taken back, so the work is counted apart from the output.
  void One(const Structure::Field& field, WireReader& in) {
    if (++values_ > ValueReader::kMaxJsonBytes / 2 || depth_ == kDeepestValue ||
        work_ > 2 * ValueReader::kMaxJsonBytes || out_.size() > ValueReader::kMaxJsonBytes)
      return in.Fail();
    ++depth_;
    field.type == BuiltIn::kNone ? Fields(field.structure, in) : Scalar(field.type, in);
    --depth_;
  }

  void Scalar(BuiltIn type, WireReader& in) {
    if (IsText(type)) return Text(TakeText(type, in, definitions_.namespaces));
    switch (type) {
      case BuiltIn::kBoolean:
        return out_.Append(in.Take<std::uint8_t>() != 0 ? "true" : "false");
      case BuiltIn::kSByte:
        return AppendInteger(in.Take<std::int8_t>(), out_);
      case BuiltIn::kByte:
        return AppendInteger(in.Take<std::uint8_t>(), out_);
      case BuiltIn::kInt16:
        return AppendInteger(in.Take<std::int16_t>(), out_);
      case BuiltIn::kUInt16:
        return AppendInteger(in.Take<std::uint16_t>(), out_);
      case BuiltIn::kInt32:
        return AppendInteger(in.Take<std::int32_t>(), out_);
      case BuiltIn::kUInt32:
        return AppendInteger(in.Take<std::uint32_t>(), out_);
      case BuiltIn::kInt64:
        return AppendInteger(in.Take<std::int64_t>(), out_);
      case BuiltIn::kUInt64:
        return AppendUnsigned(in.Take<std::uint64_t>(), out_);
      case BuiltIn::kFloat:
        return AppendJsonReal(in.Take<float>(), out_);
      case BuiltIn::kDouble:
        return AppendJsonReal(in.Take<double>(), out_);
      case BuiltIn::kExtensionObject:
        return ExtensionObject(in);
      case BuiltIn::kVariant:
        return Variant(in);
      case BuiltIn::kDataValue:
        return Masked(kDataValue, in);
      case BuiltIn::kDiagnosticInfo:
        return Masked(kDiagnosticInfo, in);
      default:
        return in.Fail();
    }
  }

  void Text(const std::optional<std::string>& text) {
    if (!text) return out_.Append("null");
    work_ += text->size();
    if (IsUtf8(*text)) return AppendJsonString(*text, out_);
    out_.Append(fmt::format(R"({{"base64":"{}"}})", Base64(*text)));
  }

  // A member of a built-in type that is there only if its bit is set.
  struct Member {
    std::uint8_t bit;
    std::string_view name;
    BuiltIn type;
  };
  static constexpr auto kDataValue = std::to_array<Member>({
      {0x01, "value", BuiltIn::kVariant},
      {0x02, "status", BuiltIn::kStatusCode},
      {0x04, "source_time", BuiltIn::kDateTime},
      {0x10, "source_picoseconds", BuiltIn::kUInt16},
      {0x08, "server_time", BuiltIn::kDateTime},
      {0x20, "server_picoseconds", BuiltIn::kUInt16},
  });
  static constexpr auto kDiagnosticInfo = std::to_array<Member>({
      {0x01, "symbolic_id", BuiltIn::kInt32},
      {0x02, "namespace_uri", BuiltIn::kInt32},
      {0x08, "locale", BuiltIn::kInt32},
      {0x04, "localized_text", BuiltIn::kInt32},
      {0x10, "additional_info", BuiltIn::kString},
      {0x20, "inner_status", BuiltIn::kStatusCode},
      {0x40, "inner_diagnostic_info", BuiltIn::kDiagnosticInfo},
  });

  void Key(std::string_view name, bool& first) {
    if (!std::exchange(first, false)) out_.Append(',');
    work_ += name.size();
    AppendJsonString(name, out_);
    out_.Append(':');
  }

  void Masked(std::span<const Member> members, WireReader& in) {
    const auto mask = in.Take<std::uint8_t>();
    bool first = true;
    out_.Append('{');
    for (const Member& member : members) {
      if ((mask & member.bit) == 0) continue;
      Key(member.name, first);
      One({.type = member.type}, in);
    }
    out_.Append('}');
  }

  void ExtensionObject(WireReader& in) {
    constexpr std::uint8_t kBinaryBody = 1;
    const NodeId encoding = in.Node(in.Take<std::uint8_t>());
    const auto form = in.Take<std::uint8_t>();
    if (form == 0 && encoding == NodeId()) return out_.Append("null");
    const std::string_view body = form == 0 ? "" : in.String().value_or("");
    const std::size_t start = out_.size();
    if (form <= kBinaryBody) {
      WireReader fields(body);
      Fields(encoding, fields);
      // A definition that leaves bytes over is not that of this value.
      if (fields.ok() && fields.rest().empty()) return;
    }
    out_.Resize(start);
    work_ += body.size();
    out_.Append(R"({"encoding":)");
    Text(FormatNode(encoding, definitions_.namespaces));
    out_.Append(fmt::format(R"(,"base64":"{}"}})", Base64(body)));
  }

  void Fields(const NodeId& type, WireReader& in) {
    using Form = Structure::Form;
    wanted_.insert(type);
    const auto found = definitions_.structures.find(type);
    if (found == definitions_.structures.end()) return in.Fail();
    const Structure& structure = found->second;
    std::uint32_t present = structure.form == Form::kPlain ? 0 : in.Take<std::uint32_t>();
    if (structure.form == Form::kUnion && present > structure.fields.size()) return in.Fail();
    work_ += structure.fields.size();
    bool first = true;
    out_.Append('{');
    for (std::size_t i = 0; i < structure.fields.size() && in.ok(); ++i) {
      const Structure::Field& field = structure.fields[i];
      if (structure.form == Form::kUnion && present != i + 1) continue;
      if (structure.form == Form::kWithOptionalFields && field.optional &&
          (std::exchange(present, present >> 1) & 1) == 0)
        continue;
      Key(field.name, first);
      Field(field, in);
    }
    out_.Append('}');
  }

  void Field(const Structure::Field& field, WireReader& in) {
    if (field.dimensions == 0) return One(field, in);
    if (field.dimensions == 1) return Array(field, in);
    const std::vector<std::size_t> dimensions = Dimensions(in);
    if (dimensions.empty() || Product(dimensions) == 0) return out_.Append("[]");
    Matrix(field, dimensions, in);
  }

  const Definitions& definitions_;
  std::set<NodeId>& wanted_;
  Buffer& out_;
  int depth_ = 0;
  std::size_t values_ = 0;
  std::size_t work_ = 0;
};

}  // namespace

bool IsText(BuiltIn type) { return type >= BuiltIn::kString && type <= BuiltIn::kLocalizedText; }

std::optional<std::string> TakeText(BuiltIn type, WireReader& in, const Namespaces& namespaces) {
  const auto copy = [](std::optional<std::string_view> text) {
    return text ? std::optional<std::string>(*text) : std::nullopt;
  };
  switch (type) {
    case BuiltIn::kDateTime:
      return TimeText(in.Take<std::int64_t>());
    case BuiltIn::kGuid: {
      const std::string_view bytes = in.Bytes(16);
      return in.ok() ? FormatGuid(bytes) : "";
    }
    case BuiltIn::kByteString: {
      const std::optional<std::string_view> bytes = in.String();
      return bytes ? std::optional(Base64(*bytes)) : std::nullopt;
    }
    case BuiltIn::kNodeId:
      return FormatNode(in.Node(in.Take<std::uint8_t>()), namespaces);
    case BuiltIn::kExpandedNodeId:
      return ExpandedNodeText(in, namespaces);
    case BuiltIn::kStatusCode:
      return StatusName(in.Take<StatusCode>());
    case BuiltIn::kQualifiedName: {
      const std::string prefix = NamespacePrefix(in.Take<std::uint16_t>(), namespaces);
      return prefix + std::string(in.String().value_or(""));
    }
    case BuiltIn::kLocalizedText: {
      const auto mask = in.Take<std::uint8_t>();
      if ((mask & 1) != 0) in.String();  // the locale
      return (mask & 2) != 0 ? copy(in.String()) : std::nullopt;
    }
    default:
      return copy(in.String());
  }
}

void WriteVariantAsJson(WireReader& in, const Definitions& definitions, std::set<NodeId>& wanted,
                        Buffer& out) {
  JsonWriter(definitions, wanted, out).Variant(in);
}

}  // namespace forebay::opcua
