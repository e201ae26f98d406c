#include "sources/opcua/values.h"

#include <array>

#include "base/text.h"
#include "sources/opcua/value_json.h"

namespace forebay::opcua {
namespace {

BuiltIn TypeOf(std::string_view variant) {
  return variant.empty() ? BuiltIn::kNone : static_cast<BuiltIn>(variant[0] & kVariantTypeBits);
}

bool IsArray(std::string_view variant) { return !variant.empty() && (variant[0] & 0x80) != 0; }

// `type` is a Boolean or a number.
tags::TagValue TakeNumber(BuiltIn type, WireReader& in) {
  switch (type) {
    case BuiltIn::kBoolean:
      return in.Take<std::uint8_t>() != 0;
    case BuiltIn::kSByte:
      return std::int64_t{in.Take<std::int8_t>()};
    case BuiltIn::kByte:
      return std::int64_t{in.Take<std::uint8_t>()};
    case BuiltIn::kInt16:
      return std::int64_t{in.Take<std::int16_t>()};
    case BuiltIn::kUInt16:
      return std::int64_t{in.Take<std::uint16_t>()};
    case BuiltIn::kInt32:
      return std::int64_t{in.Take<std::int32_t>()};
    case BuiltIn::kUInt32:
      return std::int64_t{in.Take<std::uint32_t>()};
    case BuiltIn::kInt64:
      return in.Take<std::int64_t>();
    case BuiltIn::kUInt64:
      return in.Take<std::uint64_t>();
    case BuiltIn::kFloat:
      return in.Take<float>();
    default:
      return in.Take<double>();
  }
}

}  // namespace

std::string TypeNameOf(std::string_view variant) {
  constexpr std::array kNames = {"",
                                 "Boolean",
                                 "SByte",
                                 "Byte",
                                 "Int16",
                                 "UInt16",
                                 "Int32",
                                 "UInt32",
                                 "Int64",
                                 "UInt64",
                                 "Float",
                                 "Double",
                                 "String",
                                 "DateTime",
                                 "Guid",
                                 "ByteString",
                                 "XmlElement",
                                 "NodeId",
                                 "ExpandedNodeId",
                                 "StatusCode",
                                 "QualifiedName",
                                 "LocalizedText",
                                 "Structure",
                                 "DataValue",
                                 "Variant",
                                 "DiagnosticInfo"};
  const auto type = static_cast<std::size_t>(TypeOf(variant));
  return std::string(type < kNames.size() ? kNames.at(type) : "") + (IsArray(variant) ? "[]" : "");
}

bool MayNeedDefinitions(std::string_view variant) { return TypeOf(variant) >= BuiltIn::kNodeId; }

std::optional<std::int64_t> TimeOfTicks(std::int64_t ticks) {
  // A tick is 100 ns, and they count from 1601.
  constexpr std::int64_t kMicrosUpTo1970 = 11'644'473'600'000'000;
  constexpr std::int64_t kLastSecondOf9999 = 253'402'300'799'000'000;
  const std::int64_t unix_us = ticks / 10 - kMicrosUpTo1970;
  return ticks > 0 && unix_us < kLastSecondOf9999 ? std::optional(unix_us) : std::nullopt;
}

Result<ValueReader::Read> ValueReader::Decode(std::string_view variant) {
  const BuiltIn type = TypeOf(variant);
  if (type == BuiltIn::kNone) return Read();
  const bool is_json = IsArray(variant) || type > BuiltIn::kLocalizedText;
  WireReader in(is_json ? variant : variant.substr(1));
  Read read;
  if (is_json) {
    json_.Clear();
    WriteVariantAsJson(in, definitions_, wanted_, json_);
    if (json_.view() != "null") read.value = json_.view();
  } else if (!IsText(type)) {
    read.value = TakeNumber(type, in);
  } else if (std::optional<std::string> text = TakeText(type, in, definitions_.namespaces)) {
    read.not_text = !IsUtf8(*text);
    text_ = read.not_text ? fmt::format(R"({{"base64":"{}"}})", Base64(*text)) : *std::move(text);
    read.value = std::string_view(text_);
  }
  if (in.ok() && in.rest().empty()) return read;
  return Invalid("its value is malformed, over 32 levels deep, or over 8 MiB as JSON");
}

}  // namespace forebay::opcua
