#include "rows/propose/mapping_text.h"

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "rows/propose/find_records.h"
#include "rows/propose/names.h"

namespace forebay::rows {
namespace {

constexpr std::size_t kMaxColumns = 1000;
constexpr std::size_t kMostFlattened = 200;
constexpr std::size_t kLongestName = 100;

std::string AsColumnName(std::string_view key) {
  std::string name;
  for (const char c : key.substr(0, kLongestName)) {
    if (IsWord({&c, 1})) {
      name += c;
    } else if (!name.empty() && !name.ends_with('_')) {
      name += '_';
    }
  }
  if (name.ends_with('_') && !key.ends_with('_')) name.pop_back();
  return name;
}

// The last name of a path.
std::string_view FieldName(const config::JsonPath& path) {
  for (auto step = path.steps.rbegin(); step != path.steps.rend(); ++step) {
    if (!step->name.empty() && step->name != Value::kOwnText) return step->name;
  }
  return "";
}

}  // namespace

std::string TomlString(std::string text) {
  for (const auto& [from, to] :
       {std::pair("\\", "\\\\"), {"\"", "\\\""}, {"\t", "\\t"}, {"${", "$${"}})
    text = ReplaceAll(text, from, to);
  return '"' + text + '"';
}

MappingText::MappingText(const std::vector<std::string>& taken, const config::ValueRules& rules,
                         std::vector<config::Column> kept)
    : rules_(rules), kept_(std::move(kept)) {
  for (const std::string& name : taken) names_.insert(Lower(name));
}

void MappingText::Set(const std::string& key, const std::string& value) {
  const bool bare = value == "true" || (ParseNumber<int>(value) > 0 && !value.starts_with('0'));
  has_semicolons_ |= value == ";";
  settings_ += fmt::format("{} = {}\n", key, bare ? value : TomlString(value));
}

void MappingText::AddColumns(const SeenValues& seen, const config::JsonPath& path,
                             const std::vector<config::JsonPath>& elsewhere) {
  bool leads_elsewhere = false;
  for (const config::JsonPath& other : elsewhere) {
    const auto [mine, theirs] = std::ranges::mismatch(path.steps, other.steps);
    if (mine != path.steps.end()) continue;
    if (theirs == other.steps.end() || theirs->name.empty()) return;
    leads_elsewhere = true;
  }
  // The next event may have other keys than these.
  const SeenValues keys = KeysOf(seen);
  const bool has_data_as_keys =
      keys.all_times() || keys.all_epochs() || seen.members.size() > kMostFlattened;
  const bool is_flat = path.steps.empty() || (seen.only_objects() && !has_data_as_keys);
  if (!leads_elsewhere && (!is_flat || seen.members.empty())) return AddColumn(seen, path);
  // Those that need no path choose their names first.
  for (const bool nested : {false, true}) {
    for (const SeenValues& member : seen.members) {
      const bool is_spare = member.name.empty() && member.places == 0;
      if (member.only_objects() != nested || is_spare || member.name != Printable(member.name))
        continue;
      config::JsonPath inside = path;
      inside.steps.push_back({config::PathStep::Kind::kName, member.name});
      AddColumns(member, inside, elsewhere);
    }
  }
}

void MappingText::AddColumn(const SeenValues& seen, const config::JsonPath& path,
                            const std::string& name) {
  if (columns_.size() == kMaxColumns) return;
  Column& column = columns_.emplace_back(Column{NewName(path, name), path, seen});
  column.seen.name = name.empty() ? FieldName(path) : name;
}

// The last name of the path, or as many more of them as make it unique.
std::string MappingText::NewName(const config::JsonPath& path, const std::string& wanted) {
  std::string name;
  for (auto step = path.steps.rbegin();
       wanted.empty() && step != path.steps.rend() && name.size() < kLongestName; ++step) {
    const std::string part = step->name == Value::kOwnText ? "" : AsColumnName(step->name);
    if (part.empty()) continue;
    name = name.empty() ? part : fmt::format("{}_{}", part, name);
    // Alone, it would not say whose value it is.
    const bool is_vague = step + 1 != path.steps.rend() && !(step + 1)->name.empty() &&
                          (EqualIgnoringCase(name, "value") || name.size() == 1);
    if (!is_vague && names_.insert(Lower(name)).second) return name;
  }
  if (name.empty()) name = wanted.empty() ? "value" : AsColumnName(wanted);
  if (name.empty()) name = "value";
  std::string numbered = name;
  for (int number = 2; !names_.insert(Lower(numbered)).second; ++number)
    numbered = fmt::format("{}_{}", name, number);
  return numbered;
}

bool MappingText::KeepAsText(const std::string& name) {
  const auto column = std::ranges::find(columns_, name, &Column::name);
  return column != columns_.end() && !std::exchange(column->as_text, true);
}

std::string MappingText::KeptType(const std::string& name) const {
  const config::Column* kept = FindColumn(kept_, name);
  const bool is_plain = kept != nullptr && kept->type.kind >= config::ColumnType::Kind::kBoolean &&
                        kept->type.kind <= config::ColumnType::Kind::kDecimal;
  return is_plain ? Lower(FormatColumnType(*kept)) : "";
}

std::string MappingText::TypeOf(const Column& column, Needs& needs) const {
  const SeenValues& seen = column.seen;
  const auto all = [&seen](std::int64_t count) { return count == seen.scalars; };
  if (!KeptType(column.name).empty()) return KeptType(column.name);
  if (column.as_text) return "string";
  if (seen.objects + seen.arrays > 0 || seen.repeats) return "variant";
  if (seen.scalars == 0) return seen.has_no_finite_value ? "double" : "string";
  if (all(seen.bytes)) return "binary";
  if (all(seen.booleans)) return "boolean";
  if (seen.all_times()) return TypeOfTimes(seen, needs);
  // A counter may pass for a time, but not for the one that is written out beside it.
  constexpr double kTwoDays = 2 * 86'400;
  const bool is_far_off = needs.latest_s > 0 && std::abs(seen.latest_s - needs.latest_s) > kTwoDays;
  if (HoldsTimes(seen, seen.name) && (seen.typed_as_time || !is_far_off)) {
    if (seen.all_epochs()) needs.lines["epoch_unit." + column.name] = TomlString(*seen.epoch_unit);
    return "timestamp";
  }
  // A reading that happened to be whole must take a fraction later.
  if (all(seen.integers) && (seen.typed_as_integer || seen.is_large || NamesAnId(seen.name)))
    return "bigint";
  if (NamesAVersion(seen.name)) return "string";
  if (needs.decimal_comma) return all(seen.comma_doubles) ? "double" : "string";
  if (seen.has_point_in_text && !needs.point_is_decimal) return "string";
  return all(seen.doubles) ? "double" : "string";
}

// What the sample cannot show is not guessed: the column then keeps the times as they are written.
std::string MappingText::TypeOfTimes(const SeenValues& seen, Needs& needs) const {
  if (seen.needs_date_order && seen.month_first_times == seen.day_first_times &&
      !needs.date_order) {
    needs.lines["# date_order"] =
        R"("dmy"    # or "mdy": set it and sample again, to make dates of strings)";
    return "string";
  }
  if (!seen.has_time_of_day) return "date";
  if (seen.times_with_zone == seen.scalars || rules_.zone) return "timestamp";
  needs.lines["# time_zone"] =
      R"("UTC"    # the times name no zone: set it and sample again, for instants)";
  return seen.times_with_zone == 0 ? "timestamp_ntz" : "string";
}

std::string MappingText::Finish() const {
  Needs needs{rules_.decimal_comma, !has_semicolons_};
  for (const auto& [name, path, seen, as_text] : columns_) {
    needs.point_is_decimal |= seen.has_decimal_point && seen.doubles == seen.scalars;
    if (seen.all_times() && seen.has_time_of_day)
      needs.latest_s = std::max(needs.latest_s, seen.latest_s);
    needs.decimal_comma |= seen.has_decimal_comma && seen.comma_doubles == seen.scalars;
    if (seen.needs_date_order && seen.all_times() && seen.month_first_times != seen.day_first_times)
      needs.date_order =
          seen.day_first_times == seen.scalars ? DateOrder::kDayFirst : DateOrder::kMonthFirst;
  }
  if (needs.decimal_comma && !rules_.decimal_comma) needs.lines["decimal_mark"] = R"(",")";
  if (needs.date_order)
    needs.lines["date_order"] = needs.date_order == DateOrder::kDayFirst ? R"("dmy")" : R"("mdy")";
  std::string schema;
  std::string fields;
  for (const Column& column : columns_) {
    schema += fmt::format("schema.{} = \"{}\"\n", column.name, TypeOf(column, needs));
    const config::JsonPath& path = column.path;
    // A name would also take its twin in another letter case, from an event that has only the twin.
    const bool has_twin = std::ranges::any_of(columns_, [&](const Column& other) {
      return &other != &column && other.path.steps.size() == 1 &&
             EqualIgnoringCase(other.seen.name, column.name);
    });
    const bool by_name = !always_paths_ && !has_twin && path.from_record && !path.gives_key &&
                         path.steps.size() == 1 && path.steps.front().name == column.name;
    if (!by_name)
      fields += fmt::format("fields.{} = {}\n", column.name, TomlString(FormatJsonPath(path)));
  }
  std::string text = settings_ + schema + fields;
  for (const auto& [key, rest] : needs.lines) text += fmt::format("{} = {}\n", key, rest);
  return text;
}

}  // namespace forebay::rows
