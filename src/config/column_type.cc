#include "config/column_type.h"

#include <algorithm>
#include <array>
#include <map>

#include "base/text.h"

namespace forebay::config {
namespace {

using Kind = ColumnType::Kind;

constexpr int kMaxTypeDepth = 16;
constexpr std::size_t kMaxFields = 2000;
// In the order of Kind.
constexpr std::array<std::string_view, 17> kNames = {
    "STRING", "BOOLEAN", "TINYINT", "SMALLINT", "INT",       "BIGINT",
    "FLOAT",  "DOUBLE",  "DECIMAL", "DATE",     "TIMESTAMP", "TIMESTAMP_NTZ",
    "BINARY", "VARIANT", "ARRAY",   "MAP",      "STRUCT"};

const std::map<std::string, Kind>& KindsByName() {
  static const auto kinds = [] {
    std::map<std::string, Kind> all = {
        {"bool", Kind::kBoolean},   {"byte", Kind::kTinyInt},
        {"short", Kind::kSmallInt}, {"integer", Kind::kInt},
        {"long", Kind::kBigInt},    {"real", Kind::kFloat},
        {"dec", Kind::kDecimal},    {"numeric", Kind::kDecimal},
        {"bytes", Kind::kBinary},   {"varchar", Kind::kString},
        {"char", Kind::kString},    {"timestamp_ltz", Kind::kTimestamp}};
    for (std::size_t i = 0; i < kNames.size(); ++i) all[Lower(kNames[i])] = static_cast<Kind>(i);
    return all;
  }();
  return kinds;
}

class Parser {
 public:
  explicit Parser(std::string_view text) : rest_(Trim(text)) {}

  bool done() const { return rest_.empty(); }

  Result<Column> Next(int depth) {
    if (depth > kMaxTypeDepth)
      return Fail(Code::kInvalidArgument, "nested over {} deep", kMaxTypeDepth);
    const std::string name = Lower(Word());
    const auto found = KindsByName().find(name);
    if (found == KindsByName().end()) {
      return Invalid("unknown type; did you mean " +
                     Lower(Nearest(name, {kNames.begin(), kNames.end()})) + "?");
    }
    Column column{.type = {.kind = found->second}};
    if (column.type.kind == Kind::kDecimal) RETURN_IF_ERROR(ReadDecimal(column.type));
    if (name.ends_with("char") && Take("(") && !(ParseNumber(Word()) && Take(")")))
      return Invalid("expected a length in the brackets");
    if (column.type.kind >= Kind::kArray) RETURN_IF_ERROR(ReadChildren(column.type, depth + 1));
    if (Take("collate ")) Word();
    column.nullable = !Take("not ");
    if (!column.nullable && !Take("null")) return Invalid("expected NULL after NOT");
    return column;
  }

 private:
  bool Take(std::string_view token) {
    if (!EqualIgnoringCase(rest_.substr(0, token.size()), token)) return false;
    rest_ = Trim(rest_.substr(token.size()));
    return true;
  }

  std::string_view Word() {
    const bool quoted = Take("`");
    std::size_t length = 0;
    while (IsWord(rest_.substr(length, 1))) ++length;
    const std::string_view word = rest_.substr(0, length);
    rest_ = Trim(rest_.substr(length));
    return quoted && !Take("`") ? "" : word;
  }

  Status ReadDecimal(ColumnType& type) {
    if (Take("(")) {
      type.precision = ParseNumber<int>(Word()).value_or(0);
      if (Take(",")) type.scale = ParseNumber<int>(Word()).value_or(99);
    }
    if (Take(")") && type.precision >= 1 && type.precision <= 38 && type.scale <= type.precision) {
      return Ok();
    }
    return Invalid("expected decimal(PRECISION, SCALE), with a precision from 1 to 38");
  }

  Status ReadChildren(ColumnType& type, int depth) {
    const bool named = type.kind == Kind::kStruct;
    for (bool more = Take("<"); more && type.children.size() < kMaxFields; more = Take(",")) {
      const std::string name(named ? Word() : "");
      const auto same = [&](const Column& other) { return EqualIgnoringCase(other.name, name); };
      if (named && (name.empty() || std::ranges::any_of(type.children, same))) {
        return Invalid("a struct's fields need distinct names of letters, digits and underscores");
      }
      if (named) Take(":");
      ASSIGN_OR_RETURN(type.children.emplace_back(), Next(depth));
      type.children.back().name = name;
    }
    const std::size_t count = type.children.size();
    if (!Take(">") || (named ? count == 0 : count != (type.kind == Kind::kMap ? 2 : 1))) {
      return Invalid("expected array<TYPE>, map<KEY, TYPE> or struct<NAME: TYPE, ...>");
    }
    const Kind key = type.children.front().type.kind;
    if (type.kind == Kind::kMap && key > Kind::kBigInt) {
      return Invalid("a map's key must be a string, a boolean or an integer");
    }
    return Ok();
  }

  std::string_view rest_;
};

std::string TypeText(const Column& column, bool inner_not_null) {
  const ColumnType& type = column.type;
  std::string text(kNames.at(static_cast<std::size_t>(type.kind)));
  if (type.kind == Kind::kDecimal) text += fmt::format("({}, {})", type.precision, type.scale);
  std::vector<std::string> children;
  children.reserve(type.children.size());
  for (Column child : type.children) {
    child.nullable = child.nullable || !inner_not_null;
    children.push_back((child.name.empty() ? "" : "`" + child.name + "`: ") +
                       TypeText(child, inner_not_null));
  }
  if (!children.empty()) text += "<" + Join(children, ", ") + ">";
  return column.nullable ? text : text + " NOT NULL";
}

}  // namespace

Result<Column> ParseColumnType(std::string_view text) {
  Parser parser(text);
  ASSIGN_OR_RETURN(Column column, parser.Next(0));
  if (!parser.done()) return Invalid("there is more text after the type");
  return column;
}

std::string FormatColumnType(const Column& column) {
  return TypeText(column, /*inner_not_null=*/true);
}

std::string SqlType(const Column& column) { return TypeText(column, /*inner_not_null=*/false); }

const Column* FindColumn(const std::vector<Column>& columns, std::string_view name) {
  const auto found = std::ranges::find_if(
      columns, [&](const Column& column) { return EqualIgnoringCase(column.name, name); });
  return found == columns.end() ? nullptr : &*found;
}

}  // namespace forebay::config
