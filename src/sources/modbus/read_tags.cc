#include "sources/modbus/read_tags.h"

#include <algorithm>

#include "base/text.h"
#include "sources/modbus/options.h"
#include "sources/tags/tag_list.h"

namespace forebay::modbus {
namespace {

constexpr config::Range kUnits = {0, 255};

template <typename Enum>
std::optional<Enum> ChoiceOf(const tags::TagEntry& entry, const std::string& field,
                             const std::vector<std::string>& names) {
  if (!entry.fields.contains(field)) return std::nullopt;
  const auto found = std::ranges::find(names, Lower(entry.Text(field)));
  if (found != names.end()) return static_cast<Enum>(found - names.begin());
  entry.mistake(fmt::format("{} must be one of: {}", field, Join(names, ", ")));
  return std::nullopt;
}

bool ReadAddress(const tags::TagEntry& entry, Span& span) {
  int given = 0;
  for (const Table table : {Table::kCoil, Table::kDiscrete, Table::kHolding, Table::kInput}) {
    if (!entry.fields.contains(NameOf(table))) continue;
    ++given;
    span.table = table;
    span.address = static_cast<int>(entry.Integer(NameOf(table), {0, kAddresses - 1}).value_or(0));
  }
  if (given != 1)
    entry.mistake(
        "it needs exactly one of holding, input, coil and discrete, with an address that counts "
        "from 0; 40101 in a manual is usually holding = 100");
  return given == 1;
}

// A guess at a type or a sign would give wrong values, so a register has no usual type.
std::optional<Type> ReadType(const tags::TagEntry& entry, Table table) {
  if (entry.fields.contains("type")) return ChoiceOf<Type>(entry, "type", TypeNames());
  if (HoldsBits(table) || entry.fields.contains("bit")) return Type::kBool;
  entry.mistake("a register needs a bit, or a type: " +
                Join({TypeNames().begin() + 1, TypeNames().end()}, ", "));
  return std::nullopt;
}

void CheckFieldsSuitType(const tags::TagEntry& entry, const Tag& tag) {
  const Type type = tag.meaning.type;
  const bool in_register = !HoldsBits(tag.span.table);
  const auto only_for = [&](const char* field, bool suits, const char* what) {
    if (entry.fields.contains(field) && !suits)
      entry.mistake(fmt::format("{} applies only to {}", field, what));
  };
  if (!in_register && type != Type::kBool) entry.mistake("a coil or discrete input is a bool");
  only_for("order", in_register, "a register");
  only_for("bit", in_register && type == Type::kBool, "a bool in a register");
  only_for("registers", type == Type::kString, "a string");
  for (const char* field : {"scale", "offset"})
    only_for(field, type != Type::kBool && type != Type::kString, "a number");
  if (in_register && type == Type::kBool && !entry.fields.contains("bit"))
    entry.mistake("a bool in a register needs its bit, from 0 to 15");
  if (type == Type::kString && !entry.fields.contains("registers"))
    entry.mistake("a string needs its length in registers, each of which holds two bytes");
  if (type == Type::kString && tag.meaning.order > Order::kBadc)
    entry.mistake("the order of a string is abcd, or badc if each pair of bytes is swapped");
  if (tag.meaning.scale == 0) entry.mistake("scale must not be 0");
  if (tag.span.end() > kAddresses) entry.mistake("it runs past the last address, 65535");
}

std::optional<Tag> ReadTag(const tags::TagEntry& entry, std::int64_t usual_unit) {
  Tag tag{.name = entry.name};
  if (!ReadAddress(entry, tag.span)) return std::nullopt;
  const std::optional<Type> type = ReadType(entry, tag.span.table);
  if (!type) return std::nullopt;
  const auto length = static_cast<int>(entry.Integer("registers", {1, kMostRegisters}).value_or(1));
  tag.span.unit = static_cast<int>(entry.Integer("unit", kUnits).value_or(usual_unit));
  tag.span.count = *type == Type::kString ? length : RegistersOf(*type);
  tag.meaning = {.type = *type,
                 .order = ChoiceOf<Order>(entry, "order", OrderNames()).value_or(Order::kAbcd),
                 .bit = static_cast<int>(entry.Integer("bit", {0, 15}).value_or(0)),
                 .scale = entry.Real("scale").value_or(1),
                 .offset = entry.Real("offset").value_or(0)};
  tag.interval =
      std::chrono::milliseconds(entry.Integer("poll_interval_ms", kIntervalsMs).value_or(0));
  CheckFieldsSuitType(entry, tag);
  return tag;
}

// On a serial line unit 0 means all units, and none of them answers.
bool HasBroadcasts(config::Section& section) {
  const config::Node* endpoint = section.Find("endpoint");
  return endpoint != nullptr && Lower(endpoint->text).starts_with("rtu");
}

}  // namespace

void ReadTags(config::Section& section, config::RowShape& shape) {
  std::int64_t usual_unit = 1;
  section.Read("unit", kUnits, usual_unit);
  const bool has_broadcasts = HasBroadcasts(section);
  const tags::TagFields fields = {.names = {"unit", "holding", "input", "coil", "discrete", "type",
                                            "order", "bit", "registers", "scale", "offset",
                                            "poll_interval_ms"}};
  std::vector<Tag> list;
  tags::ReadTagList(section, fields, [&](const tags::TagEntry& entry) {
    std::optional<Tag> tag = ReadTag(entry, usual_unit);
    if (!tag) return;
    if (has_broadcasts && tag->span.unit == 0) entry.mistake("with RTU, no device answers unit 0");
    list.push_back(*std::move(tag));
  });
  KeepTags(list, shape.splitting.options);
}

}  // namespace forebay::modbus
