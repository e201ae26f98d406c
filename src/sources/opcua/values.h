// Reads values in OPC UA's binary encoding. It needs no server: the definitions of structures are
// given to it.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "base/buffer.h"
#include "sources/opcua/node.h"
#include "sources/tags/reading.h"

namespace forebay::opcua {

// These numbers are the specification's, and those of the types' nodes.
enum class BuiltIn : std::uint8_t {
  kNone,
  kBoolean,
  kSByte,
  kByte,
  kInt16,
  kUInt16,
  kInt32,
  kUInt32,
  kInt64,
  kUInt64,
  kFloat,
  kDouble,
  kString,
  kDateTime,
  kGuid,
  kByteString,
  kXmlElement,
  kNodeId,
  kExpandedNodeId,
  kStatusCode,
  kQualifiedName,
  kLocalizedText,
  kExtensionObject,
  kDataValue,
  kVariant,
  kDiagnosticInfo,
};

struct Structure {
  struct Field {
    std::string name;
    BuiltIn type = BuiltIn::kNone;
    NodeId structure;    // with kNone: the data type of a structure that follows in line
    int dimensions = 0;  // 0 for a scalar
    bool optional = false;
  };
  enum class Form : std::uint8_t { kPlain, kWithOptionalFields, kUnion };

  Form form = Form::kPlain;
  std::vector<Field> fields;
};

// What values can refer to, besides themselves.
struct Definitions {
  Namespaces namespaces;
  // By the node of a binary encoding, or of a data type.
  std::map<NodeId, Structure> structures;
};

// As in "Float" or "Int32[]". Empty for no value.
std::string TypeNameOf(std::string_view variant);
// False for the types whose values never need Definitions.
bool MayNeedDefinitions(std::string_view variant);
// Microseconds since 1970. Nothing for the earliest and latest times, which stand for none.
std::optional<std::int64_t> TimeOfTicks(std::int64_t ticks);

class ValueReader {
 public:
  static constexpr std::size_t kMaxJsonBytes = 8 << 20;

  struct Read {
    tags::TagValue value;
    bool not_text = false;  // a string that is not UTF-8, given as {"base64": ...}
  };

  // `definitions` must outlive it.
  explicit ValueReader(const Definitions& definitions) : definitions_(definitions) {}

  // Arrays and structures become JSON. A structure that its definition does not fit, or that has
  // none, becomes {"encoding": NODE, "base64": BYTES}. Text lasts until the next call.
  Result<Read> Decode(std::string_view variant);
  // The structures that all calls so far have looked for, whether or not they are defined.
  const std::set<NodeId>& wanted() const { return wanted_; }

 private:
  const Definitions& definitions_;
  std::set<NodeId> wanted_;
  Buffer json_;
  std::string text_;
};

}  // namespace forebay::opcua
