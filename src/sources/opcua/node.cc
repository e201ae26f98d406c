#include "sources/opcua/node.h"

#include <absl/strings/escaping.h>

#include <absl/strings/ascii.h>
#include <algorithm>

#include "base/crypto.h"
#include "base/text.h"

namespace forebay::opcua {
namespace {

constexpr std::size_t kLongestNodeName = 4096;

// On the wire, the first three groups of a GUID are little-endian.
std::string SwapGuidGroups(std::string bytes) {
  std::reverse(bytes.begin(), bytes.begin() + 4);
  std::reverse(bytes.begin() + 4, bytes.begin() + 6);
  std::reverse(bytes.begin() + 6, bytes.begin() + 8);
  return bytes;
}

std::optional<NodeId> ParseIdentifier(std::string_view text) {
  if (text.size() < 3 || text[1] != '=') return std::nullopt;
  NodeId id{.kind = Lower(text.substr(0, 1)).front()};
  text.remove_prefix(2);
  std::optional<std::string> bytes;
  if (id.kind == 'i') {
    const auto number = ParseNumber<std::uint32_t>(text);
    return number ? std::optional(NodeId::Standard(*number)) : std::nullopt;
  }
  if (id.kind == 's') bytes = text;
  if (id.kind == 'b') bytes = FromBase64(text);
  if (id.kind == 'g') {
    const std::string digits = ReplaceAll(ReplaceAll(ReplaceAll(text, "-", ""), "{", ""), "}", "");
    if (digits.size() == 32 && std::ranges::all_of(digits, &absl::ascii_isxdigit))
      bytes = SwapGuidGroups(absl::HexStringToBytes(digits));
  }
  if (!bytes) return std::nullopt;
  id.bytes = *std::move(bytes);
  return id;
}

}  // namespace

std::string FormatGuid(std::string_view bytes) {
  return FormatUuid(SwapGuidGroups(std::string(bytes)));
}

std::string NamespacePrefix(std::uint16_t space, const Namespaces& namespaces) {
  if (space == 0) return "";
  if (space >= namespaces.size()) return fmt::format("ns={};", space);
  return fmt::format("nsu={};", ReplaceAll(namespaces[space], ";", "%3B"));
}

std::string FormatNode(const NodeId& node, const Namespaces& namespaces) {
  std::string identifier = node.bytes;
  if (node.kind == 'i') identifier = std::to_string(node.number);
  if (node.kind == 'g') identifier = FormatGuid(node.bytes);
  if (node.kind == 'b') identifier = Base64(node.bytes);
  return fmt::format("{}{}={}", NamespacePrefix(node.space, namespaces), node.kind, identifier);
}

void PutNode(const NodeId& node, std::string& out) {
  PutNumber(node.space, out);
  out += node.kind;
  node.kind == 'i' ? PutNumber(node.number, out) : PutText(node.bytes, out);
}

NodeId TakeNode(ByteReader& in) {
  NodeId node{.space = static_cast<std::uint16_t>(in.Number())};
  node.kind = static_cast<char>(in.Number());
  if (node.kind == 'i') {
    node.number = static_cast<std::uint32_t>(in.Number());
  } else {
    node.bytes = in.Text();
  }
  return node;
}

Result<NodeName> NodeName::Parse(std::string_view text) {
  if (text.size() > kLongestNodeName) return Invalid("a node may have 4,096 bytes at most");
  NodeName name;
  const std::string lower = Lower(text);
  if (lower.starts_with("ns=0;")) {
    text.remove_prefix(5);
  } else if (lower.starts_with("ns=")) {
    return Invalid(
        "a namespace's number can change when the server restarts, so write nsu=URI in place of "
        "ns=NUMBER; `forebay browse` lists nodes in that form");
  } else if (lower.starts_with("nsu=")) {
    std::size_t end = std::string::npos;
    for (const char* mark : {";i=", ";s=", ";g=", ";b="}) end = std::min(end, lower.find(mark));
    if (end != std::string::npos && end > 4) {
      name.uri = text.substr(4, end - 4);
      text.remove_prefix(end + 1);
    }
  }
  std::optional<NodeId> id = ParseIdentifier(text);
  if (!id) return Invalid("expected a node, as in nsu=urn:press;s=Count or nsu=urn:press;i=7");
  name.id = *std::move(id);
  return name;
}

std::optional<NodeId> NodeName::In(const Namespaces& namespaces) const {
  if (uri.empty()) return id;
  auto found = std::ranges::find(namespaces, uri);
  if (found == namespaces.end()) found = std::ranges::find(namespaces, ReplaceAll(uri, "%3B", ";"));
  if (found == namespaces.end()) found = std::ranges::find(namespaces, PercentDecode(uri));
  if (found == namespaces.end()) return std::nullopt;
  NodeId node = id;
  node.space = static_cast<std::uint16_t>(found - namespaces.begin());
  return node;
}

}  // namespace forebay::opcua
