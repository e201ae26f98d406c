#include "rows/propose/mapping_text.h"

#include <algorithm>

#include "base/text.h"

namespace forebay::rows {
namespace {

constexpr std::size_t kMaxColumns = 1000;
constexpr std::size_t kLongestName = 100;

std::string Quoted(std::string text) {
  for (const auto& [from, to] :
       {std::pair("\\", "\\\\"), {"\"", "\\\""}, {"\t", "\\t"}, {"${", "$${"}})
    text = ReplaceAll(text, from, to);
  return '"' + text + '"';
}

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

bool NamesATime(const std::string& column) {
  const std::string name = Lower(column);
  return name.find("time") != std::string::npos || name.find("date") != std::string::npos ||
         name == "t" || name == "ts" || name == "at" || name.ends_with("_ts") ||
         name.ends_with("_at");
}

}  // namespace

MappingText::MappingText(const config::RowShape& shape, bool flatten) : flatten_(flatten) {
  for (const config::EnvelopeColumn& column : shape.envelope) {
    // A raw row's other columns go when the rows become typed.
    if (shape.typed() || column.identity) names_.insert(Lower(column.column.name));
  }
  names_.insert(Lower(shape.rescue_column));
}

void MappingText::Set(const std::string& key, const std::string& value) {
  settings_ += fmt::format("{} = {}\n", key, Quoted(value));
}

void MappingText::AddColumns(const SeenValues& seen, const config::JsonPath& path,
                             const config::JsonPath* records) {
  const bool leads_to_records =
      records != nullptr &&
      std::ranges::mismatch(path.steps, records->steps).in1 == path.steps.end();
  if (!leads_to_records && !path.steps.empty() &&
      (!flatten_ || !seen.only_objects() || seen.members.empty()))
    return AddColumn(seen, path);
  if (path.from_record && seen.members.empty()) return AddColumn(seen, path);
  // Those that need no path choose their names first.
  for (const bool nested : {false, true}) {
    for (const SeenValues& member : seen.members) {
      if ((flatten_ && member.only_objects()) != nested || member.name != Printable(member.name))
        continue;
      config::JsonPath inside = path;
      inside.steps.push_back({config::PathStep::Kind::kName, member.name});
      AddColumns(member, inside, records);
    }
  }
}

void MappingText::AddColumn(const SeenValues& seen, const config::JsonPath& path) {
  if (names_.size() > kMaxColumns) return;
  const std::string name = NewName(path);
  schema_ += fmt::format("schema.{} = \"{}\"\n", name, TypeOf(seen, name));
  const bool by_name =
      path.from_record && path.steps.size() == 1 && path.steps.front().name == name;
  if (!by_name) fields_ += fmt::format("fields.{} = {}\n", name, Quoted(FormatJsonPath(path)));
}

// The last name of the path, or as many more of them as make it unique.
std::string MappingText::NewName(const config::JsonPath& path) {
  std::string name;
  for (auto step = path.steps.rbegin(); step != path.steps.rend() && name.size() < kLongestName;
       ++step) {
    const std::string part = AsColumnName(step->name);
    if (part.empty()) continue;
    name = name.empty() ? part : fmt::format("{}_{}", part, name);
    if (names_.insert(Lower(name)).second) return name;
  }
  if (name.empty()) name = "value";
  std::string numbered = name;
  for (int number = 2; !names_.insert(Lower(numbered)).second; ++number)
    numbered = fmt::format("{}_{}", name, number);
  return numbered;
}

std::string MappingText::TypeOf(const SeenValues& seen, const std::string& column) {
  if (seen.objects + seen.arrays > 0) return "variant";
  if (seen.scalars == 0) return "string";
  if (seen.booleans == seen.scalars) return "boolean";
  if (const std::string unit = seen.epoch_unit.value_or("");
      seen.numbers == seen.scalars && !unit.empty() && NamesATime(column)) {
    needed_["epoch_unit." + column] = Quoted(unit);
    return "timestamp";
  }
  if (seen.integers == seen.scalars) return "bigint";
  if (seen.numbers == seen.scalars) return "double";
  if (seen.comma_numbers != seen.scalars) return TypeOfTimes(seen);
  needed_["decimal_mark"] = R"(",")";
  return "double";
}

std::string MappingText::TypeOfTimes(const SeenValues& seen) {
  const bool month_first = seen.month_first_times == seen.scalars;
  const bool day_first = seen.day_first_times == seen.scalars;
  if (!month_first && !day_first) return "string";
  // What the sample cannot show is left to a person. Until then such events are dead letters.
  if (seen.needs_date_order && month_first && day_first)
    needed_["# date_order"] = R"("dmy"    # or "mdy": choose one)";
  if (seen.needs_date_order && month_first != day_first)
    needed_["date_order"] = day_first ? R"("dmy")" : R"("mdy")";
  if (!seen.has_time_of_day) return "date";
  if (seen.lacks_zone)
    needed_["# time_zone"] = R"("UTC"    # the times name no zone: say which is meant)";
  return "timestamp";
}

std::string MappingText::Finish() const {
  std::string text = settings_ + schema_ + fields_;
  for (const auto& [key, rest] : needed_) text += fmt::format("{} = {}\n", key, rest);
  return text;
}

}  // namespace forebay::rows
