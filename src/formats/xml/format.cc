#include "formats/xml/format.h"

#include <algorithm>
#include <deque>
#include <functional>
#include <pugixml.hpp>
#include <unordered_map>

#include "base/text.h"
#include "formats/cutter.h"
#include "formats/reader.h"
#include "formats/value_tree.h"
#include "formats/xml/measure.h"

namespace forebay::formats {
namespace {

using Meaning = Value::Meaning;

// The parser takes over 100 bytes for a tag and the text after it.
constexpr std::ptrdiff_t kMaxTagsAndAttributes = 500'000;
constexpr std::size_t kMaxAttributes = 1000;

Status NotXml(std::string_view text, std::size_t at, std::string_view why) {
  return Fail(Code::kDataLoss, "the body is not valid XML near {}: {}", LineAndColumn(text, at),
              why);
}

bool IsKnownReference(std::string_view name) {
  if (!name.starts_with('#'))
    return name == "amp" || name == "lt" || name == "gt" || name == "quot" || name == "apos";
  const bool hex = name.starts_with("#x");
  name.remove_prefix(hex ? 2 : 1);
  std::uint32_t code = 0;
  return std::from_chars(name.begin(), name.end(), code, hex ? 16 : 10).ptr == name.end() &&
         code > 0 && code <= 0x10FFFF && (code < 0xD800 || code > 0xDFFF);
}

// The parser would leave an entity that it does not know in the text, as if that were the value.
Status CheckReferences(std::string_view text) {
  if (text.find('&') == std::string_view::npos) return Ok();
  for (std::size_t at = 0; at < text.size(); ++at) {
    const std::string_view rest = text.substr(at);
    if (rest.starts_with("<![CDATA[") || rest.starts_with("<!--")) {
      at = std::min(text.find(rest[2] == '[' ? "]]>" : "-->", at), text.size());
    } else if (rest.front() == '&') {
      const std::size_t end = rest.substr(0, 64).find(';');
      const std::string_view name = rest.substr(1, end == std::string_view::npos ? 0 : end - 1);
      if (IsWord(name, "#_-.:") && !IsKnownReference(name))
        return Invalid("the body has an entity that XML does not define, near " +
                       LineAndColumn(text, at));
    }
  }
  return Ok();
}

// A namespace's prefix is the sender's own choice, so it is no part of a name.
std::string_view LocalName(const char* name) {
  const char* end = name;
  for (; *end != '\0'; ++end) {
    if (*end == ':') name = end + 1;
  }
  return {name, end};
}

class Elements final : public Reader {
 public:
  Status Read(std::string_view body, const Hints& /*hints*/) override {
    tree_.Clear();
    copy_.Clear();
    ASSIGN_OR_RETURN(const std::string_view text, TrimmedText(body));
    if (!IsUtf8(text) || text.find('\0') != std::string_view::npos) return NotUtf8();
    if (std::ssize(text) > kMaxTagsAndAttributes &&
        std::ranges::count(text, '<') + std::ranges::count(text, '=') > kMaxTagsAndAttributes)
      return Fail(Code::kOutOfRange, "the body has over {} tags and attributes",
                  kMaxTagsAndAttributes);
    RETURN_IF_ERROR(CheckReferences(text));
    // The parser takes the last byte of a buffer for its end.
    copy_.Append(text);
    copy_.Append('\0');
    pugi::xml_document document;
    const pugi::xml_parse_result parsed = document.load_buffer_inplace(
        copy_.data(), copy_.size(),
        pugi::parse_default | pugi::parse_fragment | pugi::parse_doctype, pugi::encoding_utf8);
    if (!parsed) return NotXml(text, parsed.offset, Lower(parsed.description()));
    const Status added = AddRoots(document, text);
    if (std::ranges::any_of(members_, [](const auto& list) { return list.capacity() > 1000; }))
      members_.clear();
    return added;
  }

  std::size_t size() const override { return tree_.size(); }
  Result<const Value*> Get(std::size_t document) override { return tree_.Get(document); }
  bool is_one_document() const override { return tree_.size() == 1; }
  std::size_t values() const override { return tree_.values(); }
  std::size_t bytes() const override { return tree_.bytes() + copy_.size(); }

 private:
  // An attribute, or else a child element.
  struct Member {
    std::string_view name;
    const char* attribute;
    pugi::xml_node element;
  };

  Status AddRoots(const pugi::xml_document& document, std::string_view text) {
    for (const pugi::xml_node& root : document.children()) {
      if (root.type() == pugi::node_doctype) return Invalid("the body has a DTD, and none is read");
      if (root.type() != pugi::node_element)
        return NotXml(text, root.offset_debug(), "there is text outside any element");
      ASSIGN_OR_RETURN(Value * value, tree_.Add(0, {}));
      *value = {.kind = Value::Kind::kObject, .meaning = Meaning::kRoot};
      RETURN_IF_ERROR(AddElement(root, LocalName(root.name()), 1));
    }
    tree_.Finish();
    return tree_.size() > 0 ? Ok() : NotXml(text, 0, "it has no element");
  }

  static void SetText(Value& value, std::string_view text) {
    value.text = Trim(text);
    if (!value.text.empty()) value.kind = Value::Kind::kField;
  }

  // Returns the element's own text.
  std::string_view Gather(const pugi::xml_node& element, std::vector<Member>& members) {
    members.clear();
    for (auto at = element.first_attribute(); !at.empty(); at = at.next_attribute()) {
      const std::string_view name = at.name();
      if (name != "xmlns" && !name.starts_with("xmlns:") && !name.starts_with("xsi:"))
        members.push_back({LocalName(at.name()), at.value(), {}});
    }
    std::string_view text;
    std::string joined;
    for (auto child = element.first_child(); !child.empty(); child = child.next_sibling()) {
      if (child.type() == pugi::node_element) {
        members.push_back({LocalName(child.name()), nullptr, child});
      } else if (text.empty()) {
        text = child.value();
      } else {
        joined.append(joined.empty() ? text : "").append(child.value());
      }
    }
    return joined.empty() ? text : tree_.Keep(joined);
  }

  // Siblings often differ only in their last character, as "level1" and "level2" do.
  static bool SameName(const Member& a, const Member& b) {
    return a.name.size() == b.name.size() && (a.name.empty() || a.name.back() == b.name.back()) &&
           a.name == b.name;
  }

  // Puts those of one name together, where the first of them was.
  static void Group(std::vector<Member>& members) {
    constexpr std::size_t kFew = 16;
    if (members.size() <= kFew) {
      for (auto first = members.begin(); first != members.end(); ++first) {
        const auto next = std::find_if(
            first + 1, members.end(), [&](const Member& other) { return SameName(*first, other); });
        if (next != members.end()) std::rotate(first + 1, next, next + 1);
      }
    } else if (std::ranges::adjacent_find(members, std::not_fn(SameName)) != members.end()) {
      std::unordered_map<std::string_view, std::size_t> ranks;
      for (const Member& member : members) ranks.try_emplace(member.name, ranks.size());
      std::ranges::stable_sort(members, {},
                               [&](const Member& member) { return ranks[member.name]; });
    }
  }

  Status AddMember(const Member& member, std::size_t depth) {
    if (member.attribute == nullptr) return AddElement(member.element, member.name, depth);
    ASSIGN_OR_RETURN(Value * value, tree_.Add(depth, member.name));
    SetText(*value, member.attribute);
    return Ok();
  }

  Status AddElement(const pugi::xml_node& element, std::string_view name, std::size_t depth) {
    ASSIGN_OR_RETURN(Value * value, tree_.Add(depth, name));
    value->meaning = Meaning::kElement;
    if (members_.size() <= depth) members_.resize(depth + 1);
    std::vector<Member>& members = members_[depth];
    const std::string_view text = Gather(element, members);
    if (members.empty()) {
      SetText(*value, text);
      return Ok();
    }
    value->kind = Value::Kind::kObject;
    // Every row that reads the element's text looks at its attributes.
    if (members.size() > kMaxAttributes && members[kMaxAttributes].attribute != nullptr)
      return Fail(Code::kOutOfRange, "an element has over {} attributes", kMaxAttributes);
    if (!Trim(text).empty()) {
      ASSIGN_OR_RETURN(Value * own_text, tree_.Add(depth + 1, Value::kOwnText));
      SetText(*own_text, text);
    }
    Group(members);
    for (std::size_t first = 0, end = 0; first < members.size(); first = end) {
      while (end < members.size() && SameName(members[end], members[first])) ++end;
      const bool repeated = end - first > 1;
      if (repeated) {
        ASSIGN_OR_RETURN(Value * list, tree_.Add(depth + 1, members[first].name));
        list->kind = Value::Kind::kArray;
        list->meaning = Meaning::kRepeated;
      }
      for (std::size_t i = first; i < end; ++i)
        RETURN_IF_ERROR(AddMember(members[i], depth + (repeated ? 2 : 1)));
    }
    return Ok();
  }

  Buffer copy_;  // the parser unescapes in place, and the values point into it
  ValueTree tree_;
  std::deque<std::vector<Member>> members_;  // by depth
};

Result<config::FormatOptions> RecogniseXml(const config::FormatOptions* /*configured*/,
                                           const std::vector<Sampled>& sample) {
  const auto has_tag = [](const Sampled& event) {
    return Trim(WithoutBom(event.body)).starts_with('<');
  };
  const std::string start = Lower(sample.front().body.substr(0, 256));
  if (start.find("<html") != std::string::npos) return Invalid("it is a web page");
  if (std::ranges::all_of(sample, has_tag)) return config::FormatOptions();
  return OtherFormat();
}

// A capture of many events has one on each line.
std::vector<std::string_view> EventsOfXmlFile(const config::FormatOptions& options,
                                              std::string_view file) {
  std::vector<std::string_view> lines = LinesOfFile(options, file);
  Elements reader;
  const auto is_whole = [&reader](std::string_view line) { return reader.Read(line, {}).ok(); };
  return std::ranges::all_of(lines, is_whole) ? lines : std::vector{file};
}

}  // namespace

config::Format XmlFormat() {
  return {.name = "xml",
          .has_nested_records = true,
          .make_reader = [](const config::FormatOptions& /*options*/,
                            const config::FieldNames& /*names*/) -> std::unique_ptr<Reader> {
            return std::make_unique<Elements>();
          },
          .recognise = &RecogniseXml,
          .events_of_file = &EventsOfXmlFile,
          .make_cutter = &MakeDocumentCutter<&MeasureXmlDocument>};
}

}  // namespace forebay::formats
