#include "rows/splitter.h"

#include <algorithm>

#include "base/text.h"
#include "rows/path_walk.h"

namespace forebay::rows {
namespace {

using config::Format;

template <typename Item>
void Empty(std::vector<Item>& items) {
  constexpr std::size_t kMaxKept = 10'000;
  if (items.capacity() > kMaxKept) items = std::vector<Item>();
  items.clear();
}

// Files that were joined repeat their header, and spreadsheets save an empty row as its delimiters.
bool IsFiller(std::string_view line, std::string_view header, const std::string& delimiter) {
  return WithoutBom(line) == header ||
         (line.starts_with(delimiter) && Trim(ReplaceAll(line, delimiter, "")).empty());
}

}  // namespace

Splitter::Splitter(config::Splitting keys, std::vector<std::string> field_names)
    : keys_(std::move(keys)), field_names_(std::move(field_names)), text_(keys_.field_delimiter) {}

void Splitter::Open(Envelope& envelope) {
  ++opened_;
  line_of_.reset();
  Empty(records_);
  Empty(nodes_);
  body_is_the_record_ = true;
  whole_body_ = Split(envelope);
  if (!whole_body_.ok()) records_.assign(1, {.flaw = Flaw::kWholeBody});
}

Status Splitter::Split(Envelope& envelope) {
  body_ = envelope.body();
  if (body_ && (keys_.compression != Compression::kNone || !keys_.charset.empty())) {
    ASSIGN_OR_RETURN(body_->bytes, decoder_.Decode(keys_, *body_, envelope));
  }
  if (keys_.format == Format::kRaw) {
    records_.emplace_back();
    return Ok();
  }
  const std::string_view bytes = body_.value_or(Body{}).bytes;
  ASSIGN_OR_RETURN(const std::string_view text,
                   keys_.format == Format::kOfKind ? envelope.RecordsOf(bytes) : TextOf(bytes));
  if (keys_.format == Format::kText) return SplitLines(text);
  if (const Status read = json_.Read(text); !read.ok())
    return Invalid("the body: " + Message(read));
  const auto valid = [](const JsonDocuments::Document& document) {
    return document.value != nullptr;
  };
  if (std::ranges::none_of(json_.documents(), valid))
    return IsUtf8(text) ? Invalid("the body: it is not valid JSON") : NotUtf8();
  PickRecords(keys_.records);
  return Ok();
}

Status Splitter::SplitLines(std::string_view text) {
  std::optional<std::string_view> header;
  for (std::string_view rest = text; !rest.empty();) {
    const std::string_view line = text_.TakeLine(rest);
    if (line.find_first_not_of(std::string_view(" \t\0", 3)) == std::string_view::npos) continue;
    if (keys_.header && !header) {
      RETURN_IF_ERROR(ReadHeader(*(header = line)));
    } else if (!header || !IsFiller(line, *header, keys_.field_delimiter)) {
      if (records_.size() == kMaxValues)
        return Fail(Code::kInvalidArgument, "the body has over {} lines", kMaxValues);
      records_.push_back({.text = line});
    }
  }
  body_is_the_record_ = records_.size() == 1 && !header;
  return Ok();
}

Status Splitter::ReadHeader(std::string_view line) {
  if (!IsUtf8(line)) return NotUtf8();
  const Result<const Value*> names = text_.Read(line, {});
  if (!names.ok()) return Within("the header", names.status());
  field_names_.clear();
  for (const Value* name = (*names)->first_child(); name != (*names)->next(); ++name)
    field_names_.emplace_back(name->text);
  return Ok();
}

std::uint32_t Splitter::AddNode(const Value* value, std::uint32_t parent, int level) {
  nodes_.push_back({value, parent, level});
  return static_cast<std::uint32_t>(nodes_.size() - 1);
}

void Splitter::Pick(const std::optional<config::JsonPath>& records) {
  if (whole_body_.ok()) PickRecords(records);
}

void Splitter::PickRecords(const std::optional<config::JsonPath>& records) {
  records_.clear();
  nodes_.clear();
  body_is_the_record_ = !records && json_.documents().size() == 1;
  for (const auto& [value, text] : json_.documents()) {
    if (value == nullptr) {
      records_.push_back({.text = text, .flaw = Flaw::kNotJson});
    } else if (records) {
      PickFrom(value, records->steps, AddNode(value, kNoNode, 0));
    } else if (value->kind != Value::Kind::kArray) {
      records_.push_back({value, text, AddNode(value, kNoNode, 0)});
    } else {
      body_is_the_record_ = false;
      const std::uint32_t array = AddNode(value, kNoNode, -1);
      for (const Value* item = value->first_child(); item != value->next(); item = item->next())
        records_.push_back({.value = item, .node = AddNode(item, array, 0)});
    }
  }
}

void Splitter::PickFrom(const Value* at, std::span<const config::PathStep> steps,
                        std::uint32_t node) {
  for (; !steps.empty(); steps = steps.subspan(1)) {
    at = json_.Unwrap(at);
    if (steps.front().kind == config::PathStep::Kind::kEach) {
      // Many programs write an empty list as null.
      if (!at->container() && at->kind != Value::Kind::kNull) break;
      for (const Value* child = at->first_child(); child != at->next(); child = child->next())
        PickFrom(child, steps.subspan(1), AddNode(child, node, nodes_[node].level + 1));
      return;
    }
    const Result<const Value*> next = TakeStep(*at, steps.front());
    if (!next.ok()) return records_.push_back({.node = node, .flaw = Flaw::kNameTwice});
    if (*next == nullptr) break;
    at = *next;
  }
  records_.push_back(steps.empty() ? Record{.value = at, .node = node}
                                   : Record{.node = node, .flaw = Flaw::kNoWrapper});
}

Result<const Value*> Splitter::Get(std::size_t record) {
  switch (records_[record].flaw) {
    case Flaw::kNone:
      break;
    case Flaw::kWholeBody:
      return whole_body_;
    case Flaw::kNotJson:
      return IsUtf8(records_[record].text) ? Invalid("it is not valid JSON") : NotUtf8();
    case Flaw::kNoWrapper:
      return Invalid("the body has nothing where `records` points");
    case Flaw::kNameTwice:
      return Invalid("the body gives a name of the `records` path twice");
  }
  if (keys_.format != Format::kText) return records_[record].value;
  if (std::exchange(line_of_, record) != record) line_ = ReadLine(record);
  return line_;
}

Result<const Value*> Splitter::ReadLine(std::size_t record) {
  const std::string_view text = records_[record].text;
  if (!IsUtf8(text)) return NotUtf8();
  json_.Clear();  // it knows strings by their address, and the last line had the same ones
  Result<const Value*> line = text_.Read(text, field_names_);
  if (!line.ok()) return Within("the body", line.status());
  if (keys_.header && (*line)->inside != field_names_.size())
    return Fail(Code::kInvalidArgument, "it has {}, and its header {}",
                Counted((*line)->inside, "field"), field_names_.size());
  return line;
}

std::optional<Body> Splitter::BodyOf(std::size_t record) {
  if (body_is_the_record_) return body_;
  const Record& part = records_[record];
  if (!part.text.empty() || part.value == nullptr) return Body{part.text, body_->structured};
  rendered_.Clear();
  AppendJson(*part.value, rendered_);
  return Body{rendered_.view(), body_->structured};
}

const Value* Splitter::Ancestor(std::size_t record, int level) const {
  std::uint32_t node = records_[record].node;
  while (node != kNoNode && nodes_[node].level > level) node = nodes_[node].parent;
  return node != kNoNode && nodes_[node].level == level ? nodes_[node].value : nullptr;
}

void Splitter::Lineage(std::size_t record, std::vector<const Value*>& values) const {
  values.clear();
  if (records_[record].value != nullptr) values.push_back(records_[record].value);
  for (std::uint32_t node = records_[record].node; node != kNoNode; node = nodes_[node].parent)
    values.push_back(nodes_[node].value);
}

}  // namespace forebay::rows
