// The `columns` key, which chooses the columns around the body.
#include <algorithm>

#include "base/text.h"
#include "config/readers.h"

namespace forebay::config {
namespace {

std::vector<EnvelopeColumn> NamedFacts(const SourceKind& kind) {
  std::vector<EnvelopeColumn> facts = kind.raw_columns;
  facts.push_back(
      Identity(PlainColumn("record_index", Fact::kRecordIndex, ColumnType::Kind::kInt)));
  facts.push_back(PlainColumn("gateway_name", Fact::kGatewayName));
  return facts;
}

bool HasIdentityUnasked(const Splitting& splitting) {
  return splitting.format == nullptr || splitting.has_own_columns();
}

// True if the rows have it without `columns` naming it.
bool IsUsual(const EnvelopeColumn& column, const Splitting& splitting, bool identity) {
  // Tables made for release 0.1.0 lack it, so it has to be asked for by name.
  if (column.fact == Fact::kRecordIndex) return splitting.has_own_columns();
  if (column.fact == Fact::kGatewayName) return false;
  return column.identity ? identity : splitting.format == nullptr || column.in_typed_rows;
}

class ColumnsReader {
 public:
  ColumnsReader(Section& section, const SourceKind& kind, const Splitting& splitting)
      : section_(section), kind_(kind), columns_(NamedFacts(kind)) {
    bool identity = HasIdentityUnasked(splitting);
    section_.Read("identity", identity);
    for (EnvelopeColumn& column : columns_) {
      if (!IsUsual(column, splitting, identity)) column.column.name.clear();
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
    if (!found.ok())
      return section_.Mistake(Node{.key = key, .line = node.line}, Message(found.status()));
    const auto usual_end = columns_.begin() + std::ssize(NamedFacts(kind_));
    const auto usual = std::find_if(columns_.begin(), usual_end, [&](const EnvelopeColumn& column) {
      return column.SameFact(*found);
    });
    EnvelopeColumn& column = usual != usual_end ? *usual : columns_.emplace_back(*found);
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
  if (kind.find_column != nullptr) {
    if (Result<EnvelopeColumn> own = kind.find_column(key); own.status().code() != Code::kNotFound)
      return own;
  }
  return Fail(Code::kInvalidArgument, "not a raw column; did you mean {}?{}{}", Nearest(key, names),
              kind.column_advice.empty() ? "" : " ", kind.column_advice);
}

bool CheckColumnName(Section& section, const Node& node, const std::string& name) {
  const bool valid = IsWord(name) && name.size() <= 255;
  if (!valid) section.Mistake(node, "a column's name is 1 to 255 letters, digits and underscores");
  return valid;
}

std::vector<EnvelopeColumn> ReadColumns(Section& section, const SourceKind& kind,
                                        const Splitting& splitting) {
  if (auto columns = section.Table("columns"))
    return ColumnsReader(*columns, kind, splitting).Read();
  std::vector<EnvelopeColumn> usual = NamedFacts(kind);
  std::erase_if(usual, [&](const EnvelopeColumn& column) {
    return !IsUsual(column, splitting, HasIdentityUnasked(splitting));
  });
  return usual;
}

void InheritIdentity(Section& section, const SourceKind& kind, const RowShape& source,
                     RowShape& route) {
  std::optional<Section> own = section.Table("columns");
  const bool decides = own && own->Has("identity");
  std::vector<EnvelopeColumn> offered = source.envelope;
  // A route may split an event that its source takes whole.
  if (route.typed() && !source.Has(Fact::kRecordIndex))
    offered.push_back(*FindFact(kind, "record_index"));
  // Where the table gives the columns, one of those names may be meant for a field of the body.
  if (!source.HasIdentity(kind.raw_columns) || route.takes_columns_from_table() ||
      (decides && !route.HasIdentity(kind.raw_columns)))
    return;
  const std::vector<Column> declared = DeclaredColumns(route);
  std::vector<EnvelopeColumn> added;
  for (EnvelopeColumn& column : offered) {
    const bool is_origin =
        column.fact == Fact::kIngestedAt ||
        std::ranges::any_of(kind.origin_columns, [&](const SourceKind::OriginColumn& origin) {
          return FindFact(kind, origin.key)->SameFact(column);
        });
    // The fleet's views need the gateway's name and a sequence number.
    const bool wanted = is_origin || column.fact == Fact::kGatewayName ||
                        column.fact == Fact::kSequence || (column.identity && !decides);
    const auto is_same = [&](const EnvelopeColumn& other) { return other.SameFact(column); };
    const auto is_named = [&](const Node& member) {
      const Result<EnvelopeColumn> named = FindFact(kind, member.key);
      return named.ok() && is_same(*named);
    };
    if (!wanted || std::ranges::any_of(route.envelope, is_same)) continue;
    if ((own && std::ranges::any_of(own->members(), is_named)) ||
        FindColumn(declared, column.column.name) != nullptr) {
      if (column.identity) return;  // the route has left it out, or uses its name otherwise
      continue;
    }
    column.inherited = true;
    added.push_back(std::move(column));
  }
  route.envelope.insert(route.envelope.end(), added.begin(), added.end());
}

}  // namespace forebay::config
