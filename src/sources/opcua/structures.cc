#include "sources/opcua/structures.h"

#include <algorithm>

#include "base/text.h"

namespace forebay::opcua {
namespace {

constexpr int kDeepestType = 32;

// The library knows the specification's own structures, which older servers do not describe.
const UA_DataType* KnownStructure(const NodeId& node, UA_NodeId UA_DataType::* id) {
  const std::span types(UA_TYPES, UA_TYPES_COUNT);
  const auto found = std::ranges::find_if(types, [&](const UA_DataType& type) {
    return type.typeKind == UA_DATATYPEKIND_STRUCTURE && FromLibrary(type.*id) == node;
  });
  return found == types.end() ? nullptr : &*found;
}

class Describer {
 public:
  Describer(AddressSpace& nodes, Definitions& definitions)
      : nodes_(nodes), structures_(definitions.structures) {}

  Status Describe(const NodeId& encoding) {
    NodeId data_type;
    if (const UA_DataType* known = KnownStructure(encoding, &UA_DataType::binaryEncodingId)) {
      data_type = FromLibrary(known->typeId);
    } else {
      ASSIGN_OR_RETURN(data_type, Parent(encoding, UA_NS0ID_HASENCODING));
    }
    RETURN_IF_ERROR(Define(data_type));
    structures_[encoding] = structures_.at(data_type);
    return Ok();
  }

 private:
  Result<NodeId> Parent(const NodeId& node, UA_UInt32 reference) {
    ASSIGN_OR_RETURN(const auto found, nodes_.Browse({node}, reference, /*inverse=*/true));
    if (found.front().empty()) return Invalid("the server does not describe a type");
    return found.front().front().node;
  }

  Status Define(const NodeId& data_type) {
    // A structure may hold an array of its own kind.
    if (structures_.contains(data_type) || !begun_.insert(data_type).second) return Ok();
    if (begun_.size() > 200) return Invalid("a structure is made of over 200 others");
    Structure structure;
    std::vector<NodeId> types;
    if (const UA_DataType* known = KnownStructure(data_type, &UA_DataType::typeId)) {
      for (const UA_DataTypeMember& member : std::span(known->members, known->membersSize)) {
        structure.fields.push_back(
            {.name = member.memberName, .dimensions = member.isArray ? 1 : 0});
        const bool is_enum = member.memberType->typeKind == UA_DATATYPEKIND_ENUM;
        types.push_back(is_enum ? NodeId::Standard(UA_NS0ID_INT32)
                                : FromLibrary(member.memberType->typeId));
      }
    } else {
      RETURN_IF_ERROR(ReadDefinition(data_type, structure, types));
    }
    for (std::size_t i = 0; i < types.size(); ++i)
      RETURN_IF_ERROR(Resolve(types[i], structure.fields[i]));
    structures_[data_type] = std::move(structure);
    return Ok();
  }

  Status ReadDefinition(const NodeId& data_type, Structure& structure, std::vector<NodeId>& types) {
    bool found = false;
    RETURN_IF_ERROR(
        nodes_.Read({data_type}, UA_ATTRIBUTEID_DATATYPEDEFINITION, [&](const UA_DataValue& value) {
          const auto definition =
              ItemsOf<UA_StructureDefinition>(value.value, UA_TYPES_STRUCTUREDEFINITION);
          found = definition.size() == 1;
          if (!found) return;
          const UA_StructureType form = definition[0].structureType;
          if (form == UA_STRUCTURETYPE_STRUCTUREWITHOPTIONALFIELDS)
            structure.form = Structure::Form::kWithOptionalFields;
          if (form == UA_STRUCTURETYPE_UNION || form == UA_STRUCTURETYPE_UNIONWITHSUBTYPEDVALUES)
            structure.form = Structure::Form::kUnion;
          for (const UA_StructureField& field :
               std::span(definition[0].fields, definition[0].fieldsSize)) {
            const std::string_view name = View(field.name);
            structure.fields.push_back({.name = IsUtf8(name) ? std::string(name) : Printable(name),
                                        .dimensions = std::clamp(field.valueRank, 0, kDeepestType),
                                        .optional = field.isOptional});
            types.push_back(FromLibrary(field.dataType));
            // In these two forms the flag says that the field may hold a subtype.
            if (form >= UA_STRUCTURETYPE_STRUCTUREWITHSUBTYPEDVALUES && field.isOptional)
              structure.fields.back().type = BuiltIn::kExtensionObject;
          }
        }));
    return found ? Ok() : Invalid("the server gives no DataTypeDefinition");
  }

  // A field is encoded as the built-in type that its own type descends from.
  Status Resolve(const NodeId& data_type, Structure::Field& field) {
    const bool allows_subtypes = field.type == BuiltIn::kExtensionObject;
    NodeId base = data_type;
    if (base == NodeId::Standard(UA_NS0ID_DECIMAL)) base.number = UA_NS0ID_STRUCTURE;
    const bool is_own_base = base.is_standard() && base.number <= UA_NS0ID_ENUMERATION;
    for (int depth = 0; !base.is_standard() || base.number > UA_NS0ID_ENUMERATION; ++depth) {
      if (depth == kDeepestType) return Invalid("a type descends from no built-in type");
      if (KnownStructure(base, &UA_DataType::typeId) != nullptr) {
        base.number = UA_NS0ID_STRUCTURE;
      } else {
        ASSIGN_OR_RETURN(base, Parent(base, UA_NS0ID_HASSUBTYPE));
      }
    }
    if (base.number == 0) return Invalid("a field has no type");
    field.type = base.number > UA_NS0ID_DIAGNOSTICINFO ? BuiltIn::kVariant
                                                       : static_cast<BuiltIn>(base.number);
    if (base.number == UA_NS0ID_ENUMERATION) field.type = BuiltIn::kInt32;
    if (base.number != UA_NS0ID_STRUCTURE || is_own_base || allows_subtypes) return Ok();
    bool is_abstract = false;
    RETURN_IF_ERROR(
        nodes_.Read({data_type}, UA_ATTRIBUTEID_ISABSTRACT, [&](const UA_DataValue& value) {
          for (const bool flag : ItemsOf<UA_Boolean>(value.value, UA_TYPES_BOOLEAN))
            is_abstract = flag;
        }));
    if (is_abstract) return Ok();
    field.type = BuiltIn::kNone;
    field.structure = data_type;
    return Define(data_type);
  }

  AddressSpace& nodes_;
  std::map<NodeId, Structure>& structures_;
  std::set<NodeId> begun_;
};

}  // namespace

Status DescribeStructure(AddressSpace& nodes, const NodeId& encoding, Definitions& definitions) {
  return Describer(nodes, definitions).Describe(encoding);
}

}  // namespace forebay::opcua
