#include "zerobus/table_definition.h"

#include <map>
#include <nlohmann/json.hpp>

#include "base/text.h"

namespace forebay::zerobus {
namespace {

using Json = nlohmann::json;

constexpr int kMaxDepth = 32;
constexpr const char* kUnsupported = "unsupported";

// Spark's JSON form of a type, as SQL. Only that form says what inside a type may be NULL.
std::string SqlOf(const Json& type, bool nullable, int depth) {
  const std::string suffix = nullable ? "" : " not null";
  if (type.is_string()) return type.get<std::string>() + suffix;
  const std::string kind = depth < kMaxDepth ? type.value("type", "") : "";
  std::vector<std::string> parts;
  if (kind == "array") {
    parts = {SqlOf(type.at("elementType"), type.value("containsNull", true), depth + 1)};
  } else if (kind == "map") {
    parts = {SqlOf(type.at("keyType"), true, depth + 1),
             SqlOf(type.at("valueType"), type.value("valueContainsNull", true), depth + 1)};
  } else if (kind == "struct") {
    for (const Json& field : type.at("fields")) {
      const std::string name = field.at("name");
      if (!IsWord(name)) return kUnsupported;
      parts.push_back(name + ":" +
                      SqlOf(field.at("type"), field.value("nullable", true), depth + 1));
    }
  }
  return parts.empty() ? kUnsupported : fmt::format("{}<{}>{}", kind, Join(parts, ","), suffix);
}

config::Column ReadColumn(const Json& entry) {
  const Json field = Json::parse(entry.value("type_json", ""), nullptr, /*allow_exceptions=*/false);
  const Result<config::Column> read =
      config::ParseColumnType(field.contains("type") ? SqlOf(field["type"], true, 0)
                                                     : entry.at("type_text").get<std::string>());
  config::Column column = read.value_or(config::Column());
  column.name = entry.at("name");
  column.nullable = entry.value("nullable", true);
  column.rescue = entry.value("rescue", false);  // only WriteDefinition gives it
  column.unsupported = !read.ok() || !IsWord(column.name);
  return column;
}

}  // namespace

Result<std::vector<config::Column>> ReadColumns(const std::string& definition) {
  std::multimap<int, config::Column> by_position;
  try {
    const Json table = Json::parse(definition);
    for (const Json& entry : table.at("columns"))
      by_position.emplace(entry.value("position", 0), ReadColumn(entry));
  } catch (const Json::exception&) {
    by_position.clear();
  }
  if (by_position.empty()) return Fail(Code::kUnavailable, "the table's definition has no columns");
  std::vector<config::Column> columns;
  columns.reserve(by_position.size());
  for (auto& [position, column] : by_position) columns.push_back(std::move(column));
  return columns;
}

bool UsesCatalogCommits(const std::string& definition) {
  const Json table = Json::parse(definition, nullptr, /*allow_exceptions=*/false);
  const auto properties = table.find("properties");
  if (properties == table.end() || !properties->is_object()) return false;
  for (const auto& [name, value] : properties->items()) {
    if (Lower(name).find("catalogmanaged") != std::string::npos) return true;
  }
  return false;
}

std::string WriteDefinition(const std::string& workspace, const std::string& table,
                            const std::vector<config::Column>& columns) {
  Json list = Json::array();
  for (const config::Column& column : columns) {
    list.push_back(
        {{"name", column.name},
         {"type_text",
          column.unsupported ? kUnsupported : config::FormatColumnType({.type = column.type})},
         {"nullable", column.nullable}});
    if (column.rescue) list.back()["rescue"] = true;
  }
  return Json{{"workspace", workspace}, {"table", table}, {"columns", list}}.dump() + "\n";
}

}  // namespace forebay::zerobus
