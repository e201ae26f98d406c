// Writes any OPC UA value as JSON, for ValueReader.
#pragma once

#include "sources/opcua/values.h"
#include "sources/opcua/wire_reader.h"

namespace forebay::opcua {

constexpr std::uint8_t kVariantTypeBits = 0x3F;

// The text of a value of a type that JSON has no form for, such as a time or a node. Nothing for
// null. It is not known to be UTF-8.
std::optional<std::string> TakeText(BuiltIn type, WireReader& in, const Namespaces& namespaces);
bool IsText(BuiltIn type);

// Takes a Variant from `in`, which is no longer ok() if that is malformed, too deep or too large.
// It adds each structure that it looks for to `wanted`.
void WriteVariantAsJson(WireReader& in, const Definitions& definitions, std::set<NodeId>& wanted,
                        Buffer& out);

}  // namespace forebay::opcua
