// The `columns` key, which chooses the columns around the body.
#include <algorithm>

#include "base/text.h"
#include "config/readers.h"

namespace forebay::config {
namespace {

std::vector<EnvelopeColumn> NamedFacts(const SourceKind& kind) {
  std::vector<EnvelopeColumn> facts = kind.raw_columns;
  facts.push_back(IdentityColumn("record_index", Fact::kRecordIndex, ColumnType::Kind::kInt));
  return facts;
}

class ColumnsReader {
 public:
  ColumnsReader(Section& section, const SourceKind& kind, bool typed)
      : section_(section), kind_(kind), columns_(NamedFacts(kind)) {
    bool identity = !typed;
    section_.Read("identity", identity);
    for (EnvelopeColumn& column : columns_) {
      // Tables made for release 0.1.0 lack record_index, so it has to be asked for by name.
      if (column.fact == Fact::kRecordIndex || (column.identity ? !identity : typed))
        column.column.name.clear();
    }
  }

  std::vector<EnvelopeColumn> Read() {
    for (const Node& member : section_.members()) {
      if (member.kind == Node::Kind::kTable && !member.children.empty()) {
        for (const Node& child : member.children) Take(member.key + "." + child.key, child);
      } else if (!EqualIgnoringCase(member.key, "identity")) {
        Take(member.key, member);
      }
    }
    std::erase_if(columns_, [](const auto& column) { return column.column.name.empty(); });
    return std::move(columns_);
  }

 private:
  void Take(const std::string& key, const Node& node) {
    const Result<EnvelopeColumn> found = FindFact(kind_, key);
    if (!found.ok()) return section_.Mistake(node, Message(found.status()));
    const auto raw = std::ranges::find(columns_, found->fact, &EnvelopeColumn::fact);
    EnvelopeColumn& column =
        found->key.empty() && raw != columns_.end() ? *raw : columns_.emplace_back(*found);
    const std::string text = section_.Text(node).value_or("false");
    if (EqualIgnoringCase(text, "false")) return column.column.name.clear();
    column.column.name = EqualIgnoringCase(text, "true") ? found->column.name : text;
    CheckColumnName(section_, node, column.column.name);
  }

  Section& section_;
  const SourceKind& kind_;
  std::vector<EnvelopeColumn> columns_;  // one with no name is left out
};

}  // namespace

Result<EnvelopeColumn> FindFact(const SourceKind& kind, const std::string& key) {
  std::vector<std::string> names;
  for (const EnvelopeColumn& raw : NamedFacts(kind)) {
    if (raw.column.name == ReplaceAll(Lower(key), "-", "_")) return raw;
    names.push_back(raw.column.name);
  }
  // A plain word is more likely a misspelt column than a property.
  if (!kind.has_properties || IsWord(key)) {
    return Fail(Code::kInvalidArgument, "not a raw column; the nearest is {}{}",
                Nearest(key, names),
                kind.has_properties
                    ? R"(. For one of the event's own, write "property.NAME" or "annotation.NAME")"
                    : "");
  }
  EnvelopeColumn column{.fact = Fact::kAnnotationOrProperty, .key = key};
  const std::size_t dot = key.find('.');
  const std::string prefix = dot == std::string::npos ? "" : Lower(key.substr(0, dot));
  if (prefix == "property" || prefix == "properties") column.fact = Fact::kProperty;
  if (prefix == "annotation" || prefix == "annotations") column.fact = Fact::kAnnotation;
  if (column.fact != Fact::kAnnotationOrProperty) column.key = key.substr(dot + 1);
  column.column.name = ReplaceAll(ReplaceAll(column.key, "-", "_"), ".", "_");
  return column;
}

bool CheckColumnName(Section& section, const Node& node, const std::string& name) {
  const bool valid = IsWord(name) && name.size() <= 255;
  if (!valid) section.Mistake(node, "a column's name is 1 to 255 letters, digits and underscores");
  return valid;
}

std::vector<EnvelopeColumn> ReadColumns(Section& section, const SourceKind& kind, bool typed) {
  if (auto columns = section.Table("columns")) return ColumnsReader(*columns, kind, typed).Read();
  return typed ? std::vector<EnvelopeColumn>() : kind.raw_columns;
}

}  // namespace forebay::config
