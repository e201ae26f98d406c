#include "emulator/row_checker.h"

#include <simdjson.h>

#include <algorithm>
#include <cmath>

#include "emulator/encoding.h"
#include "emulator/proto_rows.h"

namespace forebay::emulator {
namespace {

using Element = simdjson::dom::element;

bool IsDecimal(std::string_view text, const Field& field) {
  if (text.starts_with('-')) text.remove_prefix(1);
  const std::string_view whole = text.substr(0, text.find('.'));
  const std::string_view fraction = text.substr(std::min(text.size(), whole.size() + 1));
  const auto digits = [](std::string_view part) {
    return part.find_first_not_of("0123456789") == std::string_view::npos;
  };
  return !whole.empty() && digits(whole) && digits(fraction) &&
         std::ssize(fraction) <= field.scale &&
         (whole == "0" || std::ssize(whole) <= field.precision - field.scale);
}

bool IsInteger(Element value, const std::string& type) {
  int bits = type == "int" || type == "date" ? 32 : 64;
  if (type == "tinyint") bits = 8;
  if (type == "smallint") bits = 16;
  std::int64_t number = 0;
  if (value.get(number) != simdjson::SUCCESS) return false;
  return number >> (bits - 1) == 0 || number >> (bits - 1) == -1;
}

class Checker final : public RowChecker {
 public:
  Checker(std::vector<Field> columns, ProtoToJson from_proto, bool json, bool keep_rows)
      : columns_(std::move(columns)),
        from_proto_(std::move(from_proto)),
        json_(json),
        keep_rows_(keep_rows) {}

  Status Add(const std::string& record, Rows& rows) override {
    rows.bytes += std::ssize(record);
    if (!from_proto_) return AddJson(record, rows);
    ASSIGN_OR_RETURN(const std::string json, from_proto_(record));
    return AddJson(json, rows);
  }

 private:
  Status AddJson(const std::string& record, Rows& rows) {
    Element row;
    if (parser_.parse(record).get(row) != simdjson::SUCCESS) {
      return Fail(Code::kInvalidArgument, "malformed JSON");
    }
    RETURN_IF_ERROR(CheckObject(row, columns_));
    ++rows.count;
    if (keep_rows_) {
      rows.lines += record.find('\n') == std::string::npos ? record : simdjson::minify(row);
      rows.lines += '\n';
    }
    if (std::int64_t micros = 0; row["enqueued_time"].get(micros) == simdjson::SUCCESS)
      rows.enqueued_ms.push_back(micros / 1000);
    std::string_view partition;
    std::int64_t sequence = 0;
    if (row["partition_id"].get(partition) == simdjson::SUCCESS &&
        row["sequence_number"].get(sequence) == simdjson::SUCCESS) {
      rows.positions.emplace_back(partition, sequence);
    }
    return Ok();
  }

  // An explicit null and a name in another case may be refused by the service, so they are here.
  Status CheckObject(Element value, const std::vector<Field>& fields) {
    simdjson::dom::object object;
    if (value.get(object) != simdjson::SUCCESS) return Fail(Code::kInvalidArgument, "invalid type");
    const auto rescue = std::ranges::find_if(fields, &Field::rescue);
    const bool rescues = json_ && rescue != fields.end() && Now() >= rescue->rescues_from;
    std::vector<bool> present(fields.size());
    for (const auto member : object) {
      const auto field = std::ranges::find(fields, member.key, &Field::name);
      if (rescues && field == rescue)
        return Fail(Code::kInvalidArgument, "the rescue column '{}' cannot be set", member.key);
      if (rescues && (field == fields.end() || field->nullable)) continue;
      if (field == fields.end()) {
        return Fail(Code::kInvalidArgument, "unrecognized field name '{}'", member.key);
      }
      if (present[field - fields.begin()]) return Fail(Code::kInvalidArgument, "duplicate field");
      present[field - fields.begin()] = true;
      RETURN_IF_ERROR(Check(member.value, *field));
    }
    for (std::size_t i = 0; i < fields.size(); ++i) {
      if (present[i] || fields[i].nullable) continue;
      return Fail(Code::kInvalidArgument, "missing field '{}'", fields[i].name);
    }
    return Ok();
  }

  Status Check(Element value, const Field& field) {
    if (field.type == "struct") return CheckObject(value, field.children);
    simdjson::dom::array array;
    simdjson::dom::object map;
    if (field.type == "array" && value.get(array) == simdjson::SUCCESS) {
      for (const Element item : array) {
        if (!item.is_null()) RETURN_IF_ERROR(Check(item, field.children[0]));
      }
    } else if (field.type == "map" && value.get(map) == simdjson::SUCCESS) {
      for (const auto entry : map) {
        if (!entry.value.is_null()) RETURN_IF_ERROR(Check(entry.value, field.children[1]));
      }
    } else if (!field.children.empty() || !SuitsScalar(value, field)) {
      return Fail(Code::kInvalidArgument, "invalid type: {}, expected {}",
                  simdjson::minify(value).substr(0, 200), field.type);
    }
    return Ok();
  }

  bool SuitsScalar(Element value, const Field& field) {
    const std::string& type = field.type;
    if (std::string_view text; value.get(text) == simdjson::SUCCESS) {
      if (type == "binary") return DecodeBase64(std::string(text)).has_value();
      if (type == "decimal") return IsDecimal(text, field);
      if (type == "variant") {
        return variant_parser_.parse(text.data(), text.size()).error() == simdjson::SUCCESS;
      }
      return type == "string";
    }
    if (type == "boolean") return value.is_bool();
    if (double real = 0; type == "float" || type == "double") {
      return value.get(real) == simdjson::SUCCESS &&
             (type == "double" || std::isfinite(static_cast<float>(real)));
    }
    return (type.ends_with("int") || type == "date" || type.starts_with("timestamp")) &&
           IsInteger(value, type);
  }

  const std::vector<Field> columns_;
  const ProtoToJson from_proto_;
  const bool json_;  // only JSON records have a rescue column
  const bool keep_rows_;
  simdjson::dom::parser parser_;
  simdjson::dom::parser variant_parser_;
};

}  // namespace

Result<std::unique_ptr<RowChecker>> RowChecker::Make(std::vector<Field> columns,
                                                     const std::string& descriptor, bool json,
                                                     bool keep_rows) {
  ProtoToJson from_proto;
  if (!descriptor.empty()) {
    ASSIGN_OR_RETURN(from_proto, MakeProtoToJson(columns, descriptor));
  }
  return std::make_unique<Checker>(std::move(columns), std::move(from_proto), json, keep_rows);
}

}  // namespace forebay::emulator
