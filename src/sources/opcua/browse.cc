#include "sources/opcua/browse.h"

#include <algorithm>

#include "base/text.h"
#include "sources/opcua/network_server.h"
#include "sources/opcua/store.h"
#include "sources/tags/tag_list.h"

namespace forebay::opcua {
namespace {

constexpr std::uint32_t kObjectsFolder = 85;

struct Found {
  NodeId node;
  std::string path;
  bool is_variable = false;
};

// Breadth first, so a node that has two paths gets the shorter one.
Result<std::vector<Found>> FindVariables(NetworkServer& server, const NodeId& root) {
  std::vector<Found> variables;
  std::set<NodeId> seen = {root};
  const auto too_many = [] {
    return Invalid("there are over 50,000 tags, or 200,000 nodes; name a node to browse below");
  };
  for (std::vector<Found> level = {{root}}; !level.empty();) {
    std::vector<NodeId> nodes(level.size());
    std::ranges::transform(level, nodes.begin(), &Found::node);
    ASSIGN_OR_RETURN(const auto children, server.Children(nodes));
    std::vector<Found> below;
    for (std::size_t i = 0; i < level.size(); ++i) {
      for (const NetworkServer::Child& child : children[i]) {
        const bool is_servers_own =
            level[i].node == NodeId::Standard(kObjectsFolder) && child.node.space == 0;
        // The properties and objects of a variable describe it, as its unit does.
        const bool describes = level[i].is_variable && (child.is_property || !child.is_variable);
        if (is_servers_own || describes || !seen.insert(child.node).second) continue;
        const std::string path =
            level[i].path + (level[i].path.empty() ? "" : "/") + Printable(child.name);
        below.push_back({child.node, path, child.is_variable});
        if (child.is_variable) variables.push_back(below.back());
        if (variables.size() > tags::kMaxTags || seen.size() > 4 * tags::kMaxTags)
          return too_many();
      }
    }
    level = std::move(below);
  }
  std::ranges::stable_sort(variables, {}, &Found::path);
  return variables;
}

// Cuts between characters.
std::string Shortened(std::string text, std::size_t most) {
  if (text.size() <= most) return text;
  while (most > 0 && (text[most] & 0xC0) == 0x80) --most;
  return text.substr(0, most) + "...";
}

std::string NameFor(const std::string& path, std::map<std::string, int>& taken) {
  std::string name = Shortened(std::string(Trim(path)), 480);
  // A tags_file has comments, and a spreadsheet formulas.
  if (name.empty() || name.find_first_of("#=+-@'") == 0) name.insert(0, "_");
  std::string unique = name;
  while (taken.contains(unique)) unique = fmt::format("{} ({})", name, ++taken[name]);
  taken[unique] = 1;
  return unique;
}

std::string Shown(const Sample& sample, const Definitions& definitions) {
  if (IsBad(sample.status)) return StatusName(sample.status);
  ValueReader reader(definitions);
  const tags::TagValue value = reader.Decode(sample.variant).value_or(ValueReader::Read()).value;
  return std::visit(
      []<typename Type>(const Type& held) {
        if constexpr (std::is_same_v<Type, std::monostate>) {
          return std::string();
        } else {
          return Shortened(fmt::format("{}", held), 200);
        }
      },
      value);
}

}  // namespace

Status Browse(const config::Source& source, const std::string& node,
              const sources::OnBrowsed& on_line) {
  NodeName start{.id = NodeId::Standard(kObjectsFolder)};
  if (!node.empty()) {
    ASSIGN_OR_RETURN(start, NodeName::Parse(Trim(node)));
  }
  const auto server = NetworkServer::Make(source, NetworkServer::Sessions::kBrief);
  RETURN_IF_ERROR(server->Connect("").status());
  ASSIGN_OR_RETURN(const ServerFacts facts, server->ReadFacts());
  const std::optional<NodeId> root = start.In(facts.namespaces);
  if (!root)
    return Invalid(
        Printable("the server has no such namespace; it has " + Join(facts.namespaces, ", ")));
  ASSIGN_OR_RETURN(std::vector<Found> variables, FindVariables(*server, *root));
  ASSIGN_OR_RETURN(const std::vector<Sample> own, server->Read({*root}, Attribute::kValue));
  if (own.front().status == kBadNodeIdUnknown) return Invalid("the server has no such node");
  if (own.front().status != kBadAttributeIdInvalid)
    variables.insert(variables.begin(), {*root, Printable(FormatNode(start.id, {}).substr(2))});

  Dictionary dictionary(*server);
  dictionary.Reset(facts.namespaces);
  std::map<std::string, int> names;
  RETURN_IF_ERROR(on_line({kBrowsedColumns.begin(), kBrowsedColumns.end()}));
  constexpr std::size_t kValuesAtOnce = 500;
  for (std::size_t first = 0; first < variables.size(); first += kValuesAtOnce) {
    const auto part =
        std::span(variables).subspan(first, std::min(kValuesAtOnce, variables.size() - first));
    std::vector<NodeId> nodes(part.size());
    std::ranges::transform(part, nodes.begin(), &Found::node);
    ASSIGN_OR_RETURN(const std::vector<Sample> values, server->Read(nodes, Attribute::kValue));
    for (std::size_t i = 0; i < part.size(); ++i) {
      RETURN_IF_ERROR(dictionary.Learn(values[i]));
      RETURN_IF_ERROR(
          on_line({NameFor(part[i].path, names), FormatNode(nodes[i], facts.namespaces),
                   TypeNameOf(values[i].variant), Shown(values[i], dictionary.definitions())}));
    }
  }
  return Ok();
}

}  // namespace forebay::opcua
