// The two ways to name a node: as one session does, and as the config does.
#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/bytes.h"
#include "base/status.h"

namespace forebay::opcua {

// A server's namespace URIs, by index. The indexes may change whenever the server restarts.
using Namespaces = std::vector<std::string>;

struct NodeId {
  std::uint16_t space = 0;
  char kind = 'i';  // i, s, g or b: a number, a string, a GUID or bytes
  std::uint32_t number = 0;
  std::string bytes;  // for the other kinds; a GUID as on the wire

  // Of the specification's own namespace.
  static NodeId Standard(std::uint32_t number) { return {.number = number}; }
  bool is_standard() const { return space == 0 && kind == 'i'; }
  auto operator<=>(const NodeId&) const = default;
};

// As in "nsu=urn:press;s=Count". It has "ns=3;" if `namespaces` lacks that index.
std::string FormatNode(const NodeId& node, const Namespaces& namespaces);
// The "nsu=URI;" of that text. Empty for namespace 0.
std::string NamespacePrefix(std::uint16_t space, const Namespaces& namespaces);
// `bytes` are the 16 of the wire.
std::string FormatGuid(std::string_view bytes);

// As the log stores it.
void PutNode(const NodeId& node, std::string& out);
NodeId TakeNode(ByteReader& in);

// A node by the URI of its namespace, which outlasts a restart of the server.
struct NodeName {
  std::string uri;  // empty for namespace 0
  NodeId id;        // without its namespace

  // A failure says how to write it.
  static Result<NodeName> Parse(std::string_view text);
  // Nothing if the server has no such namespace.
  std::optional<NodeId> In(const Namespaces& namespaces) const;
};

}  // namespace forebay::opcua
