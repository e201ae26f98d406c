#include "amqp/message.h"

#include <algorithm>
#include <array>

namespace forebay::amqp {
namespace {

// In the order of their descriptor codes, from 0x70.
enum class Section {
  kHeader,
  kDeliveryAnnotations,
  kAnnotations,
  kProperties,
  kApplicationProperties,
  kData,
  kSequence,
  kValue,
  kFooter,
  kInvalid,
};
constexpr std::uint64_t kFirstCode = 0x70;
constexpr std::array<std::string_view, 9> kNames = {"amqp:header:list",
                                                    "amqp:delivery-annotations:map",
                                                    "amqp:message-annotations:map",
                                                    "amqp:properties:list",
                                                    "amqp:application-properties:map",
                                                    "amqp:data:binary",
                                                    "amqp:amqp-sequence:list",
                                                    "amqp:amqp-value:*",
                                                    "amqp:footer:map"};
constexpr std::size_t kMaxBodySections = 1 << 16;

Section NextSection(Cursor& cursor, Value& content) {
  if (cursor.NextByte() != 0) return Section::kInvalid;
  const Value descriptor = cursor.Next();
  content = cursor.Next();
  std::uint64_t index = kNames.size();
  if (descriptor.type == Type::kUnsigned) index = descriptor.Bits() - kFirstCode;
  if (descriptor.type == Type::kString) {
    index = std::ranges::find(kNames, descriptor.bytes) - kNames.begin();
  }
  if (index >= kNames.size() || content.type == Type::kInvalid) return Section::kInvalid;
  return static_cast<Section>(index);
}

// A second copy of a section would hide the first.
bool Keep(const Value& content, Type expected, Value& slot) {
  if (slot.type != Type::kNull) return false;
  slot = content;
  return content.type == expected || content.type == Type::kNull;
}

bool AddBody(const Value& content, BodyForm form, Sections& sections) {
  const bool follows = sections.form == form && form != BodyForm::kValue;
  if (sections.form != BodyForm::kNone && !follows) return false;
  sections.form = form;
  sections.body.push_back(content);
  return sections.body.size() <= kMaxBodySections;
}

bool Add(Section section, const Value& content, Sections& sections) {
  switch (section) {
    case Section::kHeader:
    case Section::kDeliveryAnnotations:
      return true;  // these describe one hop, not the event
    case Section::kAnnotations:
      return Keep(content, Type::kMap, sections.annotations);
    case Section::kProperties:
      return Keep(content, Type::kList, sections.properties);
    case Section::kApplicationProperties:
      return Keep(content, Type::kMap, sections.application_properties);
    case Section::kFooter:
      return Keep(content, Type::kMap, sections.footer);
    case Section::kData:
      // Microsoft's JavaScript SDK writes a null body as a data section that holds null.
      if (content.type == Type::kNull) return true;
      return content.type == Type::kBinary && AddBody(content, BodyForm::kData, sections);
    case Section::kSequence:
      return content.type == Type::kList && AddBody(content, BodyForm::kSequence, sections);
    case Section::kValue:
      return AddBody(content, BodyForm::kValue, sections);
    case Section::kInvalid:
      break;
  }
  return false;
}

}  // namespace

Status ReadSections(std::string_view message, Sections& sections) {
  sections.body.clear();
  sections = {.body = std::move(sections.body)};
  for (Cursor cursor(message); !cursor.done();) {
    const std::size_t at = message.size() - cursor.rest().size();
    Value content;
    const Section section = NextSection(cursor, content);
    if (!Add(section, content, sections)) {
      return Fail(Code::kInvalidArgument, "malformed AMQP section at byte {}", at);
    }
  }
  return Ok();
}

std::optional<Value> FindAnnotation(std::string_view message, std::string_view key) {
  Value content;
  for (Cursor cursor(message); !cursor.done();) {
    const Section section = NextSection(cursor, content);
    if (section == Section::kAnnotations) return Find(content, key);
    if (section == Section::kInvalid) break;
  }
  return std::nullopt;
}

}  // namespace forebay::amqp
