// The keys `when` and `drop_when`. What could never match is a mistake.
#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "config/readers.h"

namespace forebay::config {
namespace {

using Operator = Comparison::Operator;
using Type = ColumnType::Kind;

std::optional<Operator> OperatorNamed(const std::string& name) {
  static const auto* const operators = new std::map<std::string, Operator>{
      {"eq", Operator::kIs},    {"ne", Operator::kIsNot},   {"prefix", Operator::kBeginsWith},
      {"lt", Operator::kBelow}, {"le", Operator::kAtMost},  {"lte", Operator::kAtMost},
      {"gt", Operator::kAbove}, {"ge", Operator::kAtLeast}, {"gte", Operator::kAtLeast}};
  const auto found = operators->find(Lower(name));
  return found == operators->end() ? std::nullopt : std::optional(found->second);
}

// What an entry is about.
struct Subject {
  Comparison entry;
  std::optional<Type> type;  // if it is a column, and that is known
  // Its values are of that type, whereas a body may hold anything, such as "ERR" for a number.
  bool strictly_typed = false;
  const RowShape* route = nullptr;   // if it is a column of the route
  std::vector<std::string> choices;  // empty for any
};

Subject OfFact(const EnvelopeColumn& column) {
  return {{.fact = column}, column.column.type.kind, /*strictly_typed=*/true};
}

Subject OfName(const Column& column) {
  return {{.path = JsonPath{/*from_record=*/true, {{PathStep::Kind::kNameInAnyCase, column.name}}},
           .column = column.name},
          column.type.kind};
}

std::optional<Subject> FindColumnOf(const RowShape& shape, const std::string& key) {
  const Column* declared = FindColumn(shape.schema, key);
  for (const Field& field : shape.fields) {
    if (!EqualIgnoringCase(field.column, key)) continue;
    return Subject{{.path = field.path, .more_paths = field.more_paths, .column = field.column},
                   declared == nullptr ? std::nullopt : std::optional(declared->type.kind)};
  }
  for (const EnvelopeColumn& column : shape.envelope) {
    if (EqualIgnoringCase(column.column.name, key)) return OfFact(column);
  }
  if (shape.splitting.has_own_columns()) {
    const Format& format = *shape.splitting.format;
    if (const Column* own = FindColumn(format.columns, key)) {
      Subject subject = OfName(*own);
      subject.strictly_typed = true;
      if (format.choices.contains(own->name)) subject.choices = format.choices.at(own->name);
      return subject;
    }
  }
  return declared == nullptr ? std::nullopt : std::optional(OfName(*declared));
}

Result<Subject> FindPath(const std::string& key, const Splitting& splitting) {
  ASSIGN_OR_RETURN(JsonPath path, ParseJsonPath(key));
  RETURN_IF_ERROR(CheckPathSuits(path, splitting));
  if (splitting.has_own_columns()) {
    std::vector<std::string> names(splitting.format->columns.size());
    std::ranges::transform(splitting.format->columns, names.begin(), &Column::name);
    const std::string first = path.steps.empty() ? "" : path.steps.front().name;
    if (!path.Has(PathStep::Kind::kEach) && std::ranges::count(names, first) == 0)
      return Invalid("the records have no such field; did you mean " + Nearest(first, names) + "?");
  }
  return Subject{{.path = std::move(path)}};
}

bool HasFilterWildcards(std::string_view text) {
  const std::vector<std::string_view> levels = Split(text, '/');
  return levels.size() > 1 && (levels.back() == "#" || std::ranges::count(levels, "+") > 0);
}

// For a value that is given with no operator.
Status CheckPlainValue(const Subject& subject, Wanted& value) {
  const EnvelopeColumn& fact = subject.entry.fact;
  if (fact.check_wanted != nullptr) RETURN_IF_ERROR(fact.check_wanted(value.text));
  const std::string_view text = value.text;
  if (text.size() > 1 && text.ends_with('*') && text != "*/*") {
    return Invalid(
        R"(* is no wildcard here; write { prefix = "…" }, or { eq = "…" } for that very text)");
  }
  value.is_filter = fact.matches == nullptr && HasFilterWildcards(text);
  if (fact.matches == nullptr && text.size() > 1 && text.find_first_of("<>") == 0 &&
      ParseNumber<double>(Trim(text.substr(text[1] == '=' ? 2 : 1))))
    return Invalid(R"(to compare, write { lt = 5 }; for that very text, { eq = "…" })");
  return Ok();
}

Status ReadAsBooleans(const Subject& subject, Comparison& entry) {
  if (entry.op != Operator::kIs && entry.op != Operator::kIsNot)
    return Invalid("a boolean is only true or false");
  for (const Wanted& value : entry.values) {
    const bool is_true = EqualIgnoringCase(value.text, "true");
    if (!is_true && !EqualIgnoringCase(value.text, "false")) {
      entry.typed.clear();
      return subject.strictly_typed ? Invalid("it is true or false") : Ok();
    }
    entry.typed.push_back(is_true ? 1 : 0);
  }
  entry.reading = Comparison::Reading::kBoolean;
  return Ok();
}

// It leaves the entry as it is unless each value is a time.
Status ReadAsTimes(const Subject& subject, const ValueRules& rules, Comparison& entry) {
  const bool is_instant = subject.type.value_or(Type::kTimestamp) == Type::kTimestamp;
  std::vector<std::int64_t> typed;
  for (const Wanted& value : entry.values) {
    const Result<WrittenTime> time = ParseTime(value.text);
    if (value.number || !time.ok()) return Ok();
    if (!is_instant || time->offset_us) {
      typed.push_back(time->local_us - (is_instant ? *time->offset_us : 0));
    } else if (rules.zone) {
      ASSIGN_OR_RETURN(typed.emplace_back(), rules.zone->ToUtc(time->local_us));
    } else {
      return Invalid("the time needs its zone, as in 2026-03-18T12:00:00Z");
    }
  }
  entry.typed = std::move(typed);
  entry.reading = is_instant ? Comparison::Reading::kInstant : Comparison::Reading::kClockFace;
  return Ok();
}

Status ReadAsNumbers(const Subject& subject, Comparison& entry) {
  for (Wanted& value : entry.values) {
    const std::optional<double> number = ParseNumber<double>(value.text);
    if (number && std::isfinite(*number)) value.number = number;
    if (!value.number && (subject.strictly_typed || entry.orders()))
      return Invalid("it is a number, and this is not");
  }
  return Ok();
}

// Decides what both sides of `entry` are read as.
Status ChooseReading(const Subject& subject, const ValueRules& rules, Comparison& entry) {
  for (const Wanted& value : entry.values) {
    if (value.number && !std::isfinite(*value.number))
      return Invalid(R"(no number equals that; for the word, write it in quotes, as in "NaN")");
    if (entry.op == Operator::kBeginsWith && value.text.empty())
      return Invalid("an empty prefix would match everything");
    if (entry.op <= Operator::kIsNot && !subject.choices.empty() &&
        std::ranges::count(subject.choices, value.text) == 0)
      return Invalid("it is one of: " + Join(subject.choices, ", "));
  }
  if (entry.orders() && entry.values.size() > 1) return Invalid("it takes one value, not a list");
  if (subject.type >= Type::kArray)
    return Invalid(R"(only single values can match; write a path into it, as in "@.tags[*]")");
  if (subject.type == Type::kBoolean) return ReadAsBooleans(subject, entry);
  if (entry.op == Operator::kBeginsWith) return Ok();
  if (subject.type >= Type::kTinyInt && subject.type <= Type::kDecimal)
    return ReadAsNumbers(subject, entry);
  const bool is_time = subject.type >= Type::kDate && subject.type <= Type::kTimestampNtz;
  if (is_time || (!subject.type && entry.orders()))
    RETURN_IF_ERROR(ReadAsTimes(subject, rules, entry));
  if (!entry.typed.empty()) return Ok();
  const bool counts = entry.values.front().number && entry.path &&
                      RuleFor(rules.epoch_units, Lower(entry.column)) != nullptr;
  if (is_time && !counts && (entry.orders() || subject.strictly_typed))
    return Invalid("it is a time, so compare it with one, as in 2026-03-18T12:00:00Z");
  if (!subject.type && entry.orders()) return ReadAsNumbers(subject, entry);
  return Ok();
}

// True if no value is both above `low` and below `high`.
bool ExcludeEachOther(const Comparison& low, const Comparison& high) {
  if (low.op < Operator::kAbove || !high.orders() || high.op >= Operator::kAbove) return false;
  const bool inclusive = low.op == Operator::kAtLeast && high.op == Operator::kAtMost;
  const auto excludes = [inclusive](const auto& a, const auto& b) {
    return inclusive ? a > b : a >= b;
  };
  if (!low.typed.empty() && !high.typed.empty()) return excludes(low.typed[0], high.typed[0]);
  const Wanted& a = low.values.front();
  const Wanted& b = high.values.front();
  return a.number && b.number ? excludes(*a.number, *b.number)
                              : !a.number && !b.number && excludes(a.text, b.text);
}

class ConditionReader {
 public:
  ConditionReader(Section& entries, const SourceKind& kind, const RowShape& source,
                  const RowShape* route)
      : entries_(entries), kind_(kind), source_(source), route_(route) {}

  Comparisons Read() {
    for (const Node& member : entries_.members()) Add(member.key, member);
    return std::move(all_);
  }

 private:
  // A key is a path, a column of the rows, or what `columns` could add to them.
  Result<Subject> FindSubject(const std::string& key) const {
    if (key.starts_with('$') || key.starts_with('@')) return FindPath(key, source_.splitting);
    if (std::optional<Subject> column = FindColumnOf(source_, key)) return *std::move(column);
    const Result<EnvelopeColumn> fact = FindFact(kind_, key);
    if (fact.ok()) return OfFact(*fact);
    if (route_ != nullptr && SharesRecords(*route_)) {
      if (std::optional<Subject> column = FindColumnOf(*route_, key)) {
        column->route = route_;
        return *std::move(column);
      }
    }
    return Fail(Code::kInvalidArgument,
                R"({}. For a field of the body, write a path in quotes, as in "$.type")",
                Message(fact.status()));
  }

  bool SharesRecords(const RowShape& route) const {
    return route.splitting == RoutingOf(kind_, source_).splitting &&
           !route.splitting.fills_by_position();
  }

  // TOML makes a table of `topic.1 = "a"`, as it does of `level = { lt = 5 }`.
  bool IsDottedKey(const std::string& key, const Node& child) const {
    const Result<EnvelopeColumn> fact = FindFact(kind_, key + "." + child.key);
    if (fact.ok() && !fact->named_loosely) return true;
    return !OperatorNamed(child.key) && !FindSubject(key).ok();
  }

  void Add(const std::string& key, const Node& node) {
    if (node.kind != Node::Kind::kTable) return AddTest(key, node, std::nullopt);
    if (node.children.empty()) return entries_.Mistake(node, "an empty table matches nothing");
    const std::size_t first = all_.size();
    for (const Node& child : node.children) {
      if (IsDottedKey(key, child)) {
        Add(key + "." + child.key, child);
      } else if (const std::optional<Operator> op = OperatorNamed(child.key)) {
        AddTest(key, child, op);
        for (std::size_t other = first; other + 1 < all_.size(); ++other) {
          if (ExcludeEachOther(all_[other], all_.back()) ||
              ExcludeEachOther(all_.back(), all_[other]))
            entries_.Mistake(node, "no value lies between these bounds");
        }
      } else {
        entries_.Mistake(node, "the comparisons are eq, ne, lt, le, gt, ge and prefix");
      }
    }
  }

  void AddTest(const std::string& key, const Node& node, std::optional<Operator> op) {
    if (const Status added = TryTest(key, node, op); !added.ok())
      entries_.Mistake(Node{.key = key, .line = node.line}, Message(added));
  }

  Status TryTest(const std::string& key, const Node& node, std::optional<Operator> op) {
    ASSIGN_OR_RETURN(const Subject subject, FindSubject(key));
    Comparison entry = subject.entry;
    if (entry.path && source_.splitting.fills_by_position() && source_.schema.empty())
      return Invalid("the fields have no names; add header = true, or a schema");
    const Fact fact = entry.fact.fact;
    if (fact == Fact::kConstant || fact == Fact::kRecordIndex || fact == Fact::kGatewayName)
      return Invalid("this column says nothing about the event");
    if (node.kind == Node::Kind::kArray && node.children.empty())
      return Invalid("an empty list matches nothing");
    entry.op = op.value_or(Operator::kIs);
    entry.of_strings = subject.type.value_or(Type::kString) == Type::kString;
    entry.rules = (subject.route != nullptr ? *subject.route : source_).values;
    entry.values = ReadWanted(entries_, node);
    if (entry.values.empty()) return Ok();  // ReadWanted has said why
    for (Wanted& value : entry.values) {
      if (!op || op == Operator::kIsNot) RETURN_IF_ERROR(CheckPlainValue(subject, value));
      if (op && op != Operator::kIsNot && entry.fact.matches != nullptr &&
          value.text.find_first_of("+#") != std::string::npos)
        return Invalid("no topic has + or #; give a filter with no comparison around it");
    }
    RETURN_IF_ERROR(ChooseReading(subject, entry.rules, entry));
    all_.push_back(std::move(entry));
    return Ok();
  }

  Section& entries_;
  const SourceKind& kind_;
  const RowShape& source_;
  const RowShape* route_;
  Comparisons all_;
};

}  // namespace

std::optional<Comparisons> ReadCondition(Section& section, const std::string& key,
                                         const SourceKind& kind, const RowShape& source,
                                         const RowShape* route) {
  std::optional<Section> entries = section.Table(key);
  if (!entries) return std::nullopt;
  if (entries->members().empty()) section.Mistake(key, "is empty, and so would match every record");
  return ConditionReader(*entries, kind, source, route).Read();
}

}  // namespace forebay::config
