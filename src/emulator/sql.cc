#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>

#include <algorithm>
#include <deque>

#include "emulator/encoding.h"
#include "emulator/workspace.h"

namespace forebay::emulator {
namespace {

bool InWord(char c) { return absl::ascii_isalnum(c) || c == '_'; }

// Words, quoted names and punctuation, without comments.
std::deque<std::string> Tokenize(const std::string& sql) {
  std::deque<std::string> tokens;
  for (std::size_t at = 0, end = 0; at < sql.size(); at = end) {
    end = at + 1;
    if (sql.compare(at, 2, "--") == 0) {
      end = sql.find('\n', at);
    } else if (sql[at] == '`' || sql[at] == '\'') {
      end = std::min(sql.find(sql[at], end), sql.size()) + 1;
      tokens.push_back(sql.substr(at + 1, end - at - 2));
    } else if (!absl::ascii_isspace(sql[at])) {
      while (InWord(sql[at]) && end < sql.size() && InWord(sql[end])) ++end;
      tokens.push_back(sql.substr(at, end - at));
    }
  }
  return tokens;
}

bool HasNotNull(const Field& field) {
  return !field.nullable || std::ranges::any_of(field.children, &HasNotNull);
}

class Script {
 public:
  Script(Workspace& workspace, const std::string& sql, SqlInput input)
      : workspace_(workspace), tokens_(Tokenize(sql)), input_(input) {}

  Status Run() {
    workspace_.mutex.AssumeHeld();
    const auto end = std::ranges::find(tokens_, ";");
    if (input_ == SqlInput::kOneStatement && (tokens_.empty() || tokens_.end() - end > 1))
      return Fail(Code::kInvalidArgument, "[PARSE_SYNTAX_ERROR] expected one statement");
    while (!tokens_.empty()) {
      if (Take("create schema if not exists")) {
        workspace_.schemas.insert(Path());
      } else if (Take("create volume if not exists")) {
        RETURN_IF_ERROR(CreateVolume());
      } else if (Take("create or replace view")) {
        RETURN_IF_ERROR(DefineView(std::nullopt));
      } else if (const bool alter = Take("alter view"); alter || Take("create view")) {
        RETURN_IF_ERROR(DefineView(/*must_exist=*/alter));
      } else if (Take("create table")) {
        RETURN_IF_ERROR(Create());
      } else if (Take("alter table")) {
        RETURN_IF_ERROR(Alter());
      } else if (const bool grant = Take("grant"); grant || Take("revoke")) {
        RETURN_IF_ERROR(Grant(grant));
      }
      if (!tokens_.empty() && !Take(";")) return Unexpected();
    }
    return Ok();
  }

 private:
  Status Unexpected() const {
    return Fail(Code::kInvalidArgument, "syntax error at '{}'",
                tokens_.empty() ? "the end" : tokens_.front());
  }

  bool Take(const std::string& words) {
    const std::vector<std::string> wanted = Parts(words, ' ');
    for (std::size_t i = 0; i < wanted.size(); ++i) {
      if (i >= tokens_.size() || LowerCase(tokens_[i]) != wanted[i]) return false;
    }
    tokens_.erase(tokens_.begin(), tokens_.begin() + std::ssize(wanted));
    return true;
  }

  std::string Next() {
    if (tokens_.empty()) return "";
    std::string token = std::move(tokens_.front());
    tokens_.pop_front();
    return token;
  }

  std::string Path() {
    std::string path = Next();
    while (Take(".")) path += "." + Next();
    return LowerCase(path);
  }

  Result<Field> Type(std::string name, int depth) {
    static const std::vector<std::string> known = Parts(
        "string boolean tinyint smallint int bigint float double decimal date timestamp "
        "timestamp_ntz binary variant array map struct interval",
        ' ');
    Field field{std::move(name), LowerCase(Next())};
    if ((field.type == "varchar" || field.type == "char") && Take("(") &&
        absl::SimpleAtoi(Next(), &field.length) && Take(")"))
      field.type = "string";
    if (std::ranges::count(known, field.type) == 0 || depth > 32) return Unexpected();
    if (field.type == "decimal" &&
        !(Take("(") && absl::SimpleAtoi(Next(), &field.precision) && Take(",") &&
          absl::SimpleAtoi(Next(), &field.scale) && Take(")"))) {
      return Unexpected();
    }
    if (field.type == "array" || field.type == "map" || field.type == "struct") {
      if (!Take("<")) return Unexpected();
      ASSIGN_OR_RETURN(field.children, Fields(field.type == "struct", depth + 1));
      const std::size_t wanted = field.type == "map" ? 2 : 1;
      if (!Take(">") || (field.type != "struct" && field.children.size() != wanted))
        return Unexpected();
    }
    if (field.type != "struct" && std::ranges::any_of(field.children, &HasNotNull))
      return Fail(Code::kInvalidArgument, "Delta has no NOT NULL within an array or a map");
    field.nullable = !Take("not null");
    if (Take("comment")) Next();
    return field;
  }

  Result<std::vector<Field>> Fields(bool named, int depth) {
    std::vector<Field> fields;
    do {
      std::string name = named ? Next() : "";
      Take(":");
      ASSIGN_OR_RETURN(fields.emplace_back(), Type(std::move(name), depth));
    } while (Take(","));
    return fields;
  }

  Status Properties(std::map<std::string, std::string>& properties) {
    if (!Take("(")) return Unexpected();
    do {
      const std::string name = Next();
      if (!Take("=")) return Unexpected();
      properties[name] = Next();
    } while (Take(","));
    return Take(")") ? Ok() : Unexpected();
  }

  Status NeedSchemaOf(const std::string& name) ABSL_EXCLUSIVE_LOCKS_REQUIRED(workspace_.mutex) {
    const std::string schema = name.substr(0, name.rfind('.'));
    if (input_ == SqlInput::kOneStatement && !workspace_.schemas.contains(schema))
      return Fail(Code::kNotFound, "[SCHEMA_NOT_FOUND] The schema {} cannot be found.", schema);
    workspace_.schemas.insert(schema);
    return Ok();
  }

  Status CreateVolume() ABSL_EXCLUSIVE_LOCKS_REQUIRED(workspace_.mutex) {
    const std::string name = Path();
    if (Parts(name, '.').size() != 3) return Unexpected();
    RETURN_IF_ERROR(NeedSchemaOf(name));
    workspace_.volumes.insert(name);
    return Ok();
  }

  Status Create() ABSL_EXCLUSIVE_LOCKS_REQUIRED(workspace_.mutex) {
    const bool quietly = Take("if not exists");
    const std::string name = Path();
    if (Parts(name, '.').size() != 3 || name.find('/') != std::string::npos || !Take("(")) {
      return Unexpected();
    }
    ASSIGN_OR_RETURN(auto columns, Fields(true, 0));
    if (!Take(")")) return Unexpected();
    Take("using delta");
    std::map<std::string, std::string> properties;
    if (Take("tblproperties")) RETURN_IF_ERROR(Properties(properties));
    if (workspace_.tables.contains(name)) {
      return quietly ? Ok() : Fail(Code::kAlreadyExists, "{} exists", name);
    }
    RETURN_IF_ERROR(NeedSchemaOf(name));
    Table& table = workspace_.tables[name];
    table.columns = std::make_shared<const std::vector<Field>>(std::move(columns));
    table.properties = std::move(properties);
    table.file.open(workspace_.folder / (name + ".jsonl"));
    return Ok();
  }

  Status DefineView(std::optional<bool> must_exist)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(workspace_.mutex) {
    const std::string name = Path();
    if (workspace_.tables.contains(name) || must_exist == !workspace_.views.contains(name))
      return Fail(Code::kFailedPrecondition, "{} is a table, or is not as the statement expects",
                  name);
    if (!Take("as")) return Unexpected();
    std::string query;
    while (!tokens_.empty() && tokens_.front() != ";") {
      const bool names_a_table =
          LowerCase(tokens_.front()) == "from" && tokens_.size() > 4 && tokens_[4] == ".";
      query += Next() + " ";
      if (!names_a_table) continue;
      const std::string table = Path();
      if (!workspace_.tables.contains(table) && !workspace_.views.contains(table))
        return Fail(Code::kNotFound, "[TABLE_OR_VIEW_NOT_FOUND] {}", table);
      query += table + " ";
    }
    workspace_.views[name] = query;
    return Ok();
  }

  Status AddColumns(std::vector<Field>& columns) {
    if (!Take("add column") && !Take("add columns")) return Unexpected();
    const bool bracketed = Take("(");
    ASSIGN_OR_RETURN(const auto added, Fields(true, 0));
    for (const Field& field : added) {
      const auto is_same = [&](const Field& old) {
        return LowerCase(old.name) == LowerCase(field.name);
      };
      if (std::ranges::any_of(columns, is_same))
        return Fail(Code::kAlreadyExists, "[FIELDS_ALREADY_EXISTS] {}", field.name);
      if (!field.nullable && input_ == SqlInput::kOneStatement)
        return Fail(Code::kInvalidArgument, "Delta cannot add a column that is NOT NULL");
      columns.push_back(field);
    }
    return bracketed && !Take(")") ? Unexpected() : Ok();
  }

  Status AlterColumn(std::vector<Field>& columns) ABSL_EXCLUSIVE_LOCKS_REQUIRED(workspace_.mutex) {
    const auto column = std::ranges::find(columns, Next(), &Field::name);
    if (column == columns.end()) return Fail(Code::kNotFound, "no such column");
    if (Take("set tags ( zerobus-rescue )")) {
      column->rescue = true;
      column->rescues_from = Now() + std::chrono::milliseconds(workspace_.rescue_tag_delay_ms);
    } else if (Take("unset tags ( zerobus-rescue )")) {
      column->rescue = false;
    } else if (Take("drop not null")) {
      column->nullable = true;
    } else if (Take("type")) {
      ASSIGN_OR_RETURN(*column, Type(column->name, 0));
    }
    return Ok();
  }

  Status Alter() ABSL_EXCLUSIVE_LOCKS_REQUIRED(workspace_.mutex) {
    const auto table = workspace_.tables.find(Path());
    if (table == workspace_.tables.end()) return Fail(Code::kNotFound, "no such table");
    if (Take("set tblproperties")) return Properties(table->second.properties);
    std::vector<Field> columns = *table->second.columns;
    RETURN_IF_ERROR(Take("alter column") ? AlterColumn(columns) : AddColumns(columns));
    table->second.columns = std::make_shared<const std::vector<Field>>(std::move(columns));
    return Ok();
  }

  Status Grant(bool grant) ABSL_EXCLUSIVE_LOCKS_REQUIRED(workspace_.mutex) {
    std::vector<std::string> privileges;
    do {
      const bool use = Take("use");
      privileges.push_back((use ? "use " : "") + LowerCase(Next()));
      if (Take("volume")) privileges.back() += " volume";
    } while (Take(","));
    const bool on_volume = Take("on volume");
    if (!on_volume && !Take("on catalog") && !Take("on schema") && !Take("on table"))
      return Unexpected();
    const std::string name = Path();
    if (on_volume && !workspace_.volumes.contains(name))
      return Fail(Code::kNotFound, "[VOLUME_NOT_FOUND] {}", name);
    const std::string on = " on " + name;
    if (!Take(grant ? "to" : "from")) return Unexpected();
    if (Next() != workspace_.client_id) return Fail(Code::kNotFound, "no such principal");
    for (const std::string& privilege : privileges) {
      workspace_.grants.erase(privilege + on);
      if (grant) workspace_.grants.insert(privilege + on);
    }
    return Ok();
  }

  Workspace& workspace_;
  std::deque<std::string> tokens_;
  const SqlInput input_;
};

}  // namespace

Status RunSql(Workspace& workspace, const std::string& sql, SqlInput input) {
  return Script(workspace, sql, input).Run();
}

}  // namespace forebay::emulator
