// Each reads one kind of section, noting mistakes in it.
#pragma once

#include <functional>
#include <optional>

#include "config/config.h"
#include "config/section.h"
#include "net/url.h"

namespace forebay::config {

// In the order of Entra::Way.
inline const std::vector<std::string> kEntraTypes = {"client_secret", "workload_identity",
                                                     "managed_identity", "client_certificate"};

// An https:// address without its path. Nothing if `text` is not one, which is a mistake at `key`.
std::optional<net::Url> CheckUrl(Section& section, const std::string& key, const std::string& text,
                                 bool allow_plaintext);
// Nothing unless `type`, the section's authentication_type, is one of kEntraTypes.
// `own_keys` are those that the section takes whatever its type.
std::optional<Entra> ReadEntra(Section& section, const std::string& type, bool allow_plaintext,
                               const std::set<std::string>& own_keys = {});
net::Route ReadNetwork(Section& root);
// A section's own ca_file is all that it trusts.
void ReadRoots(Section& section, net::Route& route);

Target ReadTarget(Section& section, const net::Route& route);
// By name in lower case; [databricks] is the one with no name.
using Targets = std::map<std::string, Target>;
// The one that the section's `target` names.
Target ChooseTarget(Section& section, const Targets& targets);
std::string ReadTable(Section& section, const std::string& key = "table");
// Without `targets`, it has no target. An operator needs no control_keys.
Gateway ReadGateway(Section& root, const Targets* targets, bool for_operator = false);
Lakebase ReadLakebase(Section& section, const Target& workspace);
Listen ReadListen(Section& section);

// A route's shape begins with what it inherits from the shape of its `source`.
RowShape ReadRowShape(Section& section, const SourceKind& kind, const RowShape* source = nullptr);
// Reads `on_change` or `window` into the shape. A window leaves its columns as they are, since
// conditions and routes go by those, until ShapeWindowRows.
void ReadReducing(Section& section, Source& to, const RowShape* source);
void ShapeWindowRows(Section& section, const SourceKind& kind, RowShape& shape);
// These read the keys that are present, over what they are given.
void ReadSplitting(Section& section, const SourceKind& kind, Splitting& splitting);
// As in `"json" or "text"`: the names of those of the kind's formats that are `wanted`.
std::string FormatNames(const SourceKind& kind, const std::function<bool(const Format&)>& wanted);
void ReadValueRules(Section& section, RowShape& shape);
// One value, or a list of them.
std::vector<Wanted> ReadWanted(Section& section, const Node& node);
std::optional<JsonPath> ReadPath(Section& section, const Node& node);
// Fails if a path of a field or a condition could never lead anywhere.
Status CheckPathSuits(const JsonPath& path, const Splitting& splitting);
// Reads `columns`.
std::vector<EnvelopeColumn> ReadColumns(Section& section, const SourceKind& kind,
                                        const Splitting& splitting);
// Gives a route the columns by which its source tells rows apart, unless the route decides itself.
void InheritIdentity(Section& section, const SourceKind& kind, const RowShape& source,
                     RowShape& route);
// The raw column, or other column of the kind, that a key of `columns` or of a condition names.
Result<EnvelopeColumn> FindFact(const SourceKind& kind, const std::string& key);
// Notes a mistake at `node` unless a column may have this name.
bool CheckColumnName(Section& section, const Node& node, const std::string& name);
// Reads `when` or `drop_when`, if it is there. `source` gives meaning to the names of columns, and
// after it the `route` whose condition it is.
std::optional<Comparisons> ReadCondition(Section& section, const std::string& key,
                                         const SourceKind& kind, const RowShape& source,
                                         const RowShape* route = nullptr);
// With no conditions yet. Conditions are tested on the source's records.
Routing RoutingOf(const SourceKind& kind, const RowShape& source);
// Notes the names of the fields that the shape reads.
void AddWantedNames(const RowShape& shape, FieldNames& names);

}  // namespace forebay::config
