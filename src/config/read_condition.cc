// The keys `when` and `drop_when`.
#include <algorithm>

#include "base/text.h"
#include "config/readers.h"

namespace forebay::config {
namespace {

bool IsOfTheEvent(const EnvelopeColumn& column) {
  return column.fact != Fact::kConstant && column.fact != Fact::kRecordIndex &&
         column.fact != Fact::kGatewayName;
}

// A key is a path, a column of the source's rows, or what `columns` could add to them.
Result<Comparison> FindSubject(const std::string& key, const SourceKind& kind,
                               const RowShape& source) {
  if (key.starts_with('$') || key.starts_with('@')) {
    ASSIGN_OR_RETURN(JsonPath path, ParseJsonPath(key));
    return Comparison{std::move(path)};
  }
  for (const Field& field : source.fields) {
    if (EqualIgnoringCase(field.column, key)) return Comparison{field.path};
  }
  for (const EnvelopeColumn& column : source.envelope) {
    if (EqualIgnoringCase(column.column.name, key)) return Comparison{.fact = column};
  }
  for (const Column& column : source.schema) {
    if (EqualIgnoringCase(column.name, key))
      return Comparison{
          JsonPath{/*from_record=*/true, {{PathStep::Kind::kNameInAnyCase, column.name}}}};
  }
  const Result<EnvelopeColumn> fact = FindFact(kind, key);
  if (fact.ok()) return Comparison{.fact = *fact};
  return Fail(Code::kInvalidArgument,
              R"({}. For a field of the body, write a path in quotes, as in "$.type")",
              Message(fact.status()));
}

std::vector<Comparison::Wanted> ReadValues(Section& section, const Node& node) {
  std::vector<Comparison::Wanted> values;
  for (const Node& item : node.kind == Node::Kind::kArray ? node.children : std::vector{node}) {
    if (item.kind == Node::Kind::kInteger || item.kind == Node::Kind::kReal) {
      values.push_back({item.text, ParseNumber<double>(item.text)});
    } else if (const auto text = section.Text(item)) {
      values.push_back({*text});
    }
  }
  if (node.kind == Node::Kind::kArray && node.children.empty())
    section.Mistake(node, "an empty list matches nothing");
  return values;
}

}  // namespace

std::optional<Comparisons> ReadCondition(Section& section, const std::string& key,
                                         const SourceKind& kind, const RowShape& source) {
  std::optional<Section> entries = section.Table(key);
  if (!entries) return std::nullopt;
  if (entries->members().empty()) section.Mistake(key, "is empty, and so would match every record");
  const bool nameless_fields = source.splitting.fills_by_position() && source.schema.empty();
  Comparisons all;
  const auto add = [&](const std::string& subject, const Node& node) {
    Result<Comparison> entry = FindSubject(subject, kind, source);
    if (!entry.ok()) return entries->Mistake(node, Message(entry.status()));
    if (entry->path && nameless_fields)
      entries->Mistake(node, "the fields have no names; add header = true, or a schema");
    if (!IsOfTheEvent(entry->fact))
      entries->Mistake(node, "this column says nothing about the event");
    entry->values = ReadValues(*entries, node);
    all.push_back(*std::move(entry));
  };
  for (const Node& member : entries->members()) {
    if (member.kind != Node::Kind::kTable || member.children.empty()) {
      add(member.key, member);
      continue;
    }
    for (const Node& child : member.children) add(member.key + "." + child.key, child);
  }
  return all;
}

}  // namespace forebay::config
