#include "rows/route/splitter.h"

#include <algorithm>
#include <atomic>

#include "rows/route/path_walk.h"

namespace forebay::rows {
namespace {

// That is how markup writes an empty list. It may have attributes.
bool IsEmptyElement(const Value& value) {
  return value.meaning == Value::Meaning::kElement && value.text.empty() &&
         std::none_of(value.first_child(), value.next(), [](const Value& inside) {
           return inside.is_markup() || inside.key == Value::kOwnText;
         });
}

}  // namespace

void Splitter::Pick() {
  static std::atomic<std::uint64_t> picks = 0;
  serial_ = picks.fetch_add(1, std::memory_order_relaxed) + 1;
  formats::Empty(records_);
  formats::Empty(nodes_);
  size_ = 1;
  if (!documents_.failure().ok() || documents_.format() == nullptr) return;
  size_ = documents_.reader()->size();
  if (!documents_.format()->has_nested_records || (!path_ && !HasArrayOfDocuments())) return;
  for (std::uint32_t document = 0; document < size_; ++document) PickFromDocument(document);
  size_ = records_.size();
}

bool Splitter::HasArrayOfDocuments() const {
  for (std::size_t document = 0; document < size_; ++document) {
    const Value* value = documents_.Get(document).value_or(nullptr);
    if (value != nullptr && value->kind == Value::Kind::kArray) return true;
  }
  return false;
}

const Value* Splitter::UnlistedValue(std::size_t record) const {
  if (!documents_.failure().ok() || documents_.format() == nullptr) return nullptr;
  return documents_.Get(record).value_or(nullptr);
}

void Splitter::PickFromDocument(std::uint32_t document) {
  const Value* value = documents_.Get(document).value_or(nullptr);
  if (value != nullptr && path_) return PickFrom(value, path_->steps, AddNode(value, kNoNode, 0));
  if (value == nullptr || value->kind != Value::Kind::kArray)
    return records_.push_back({value, document, Shape::kDocument});
  const std::uint32_t array = AddNode(value, kNoNode, -1);
  for (const Value* item = value->first_child(); item != value->next(); item = item->next())
    records_.push_back({item, array, Shape::kElement});
}

void Splitter::PickFrom(const Value* at, std::span<const config::PathStep> steps,
                        std::uint32_t node) {
  for (; !steps.empty(); steps = steps.subspan(1)) {
    at = documents_.json().Unwrap(at).value_or(at);  // a string has no records
    if (steps.front().kind == config::PathStep::Kind::kEach) {
      if (!IsList(*at, steps.front())) break;
      ForEachItem(*at, steps.front(), [&](const Value& item) {
        if (steps.size() == 1) {
          records_.push_back({&item, node, Shape::kElement});
        } else {
          PickFrom(&item, steps.subspan(1), AddNode(&item, node, nodes_[node].level + 1));
        }
        ++nodes_[node].items;
      });
      return;
    }
    const Result<const Value*> next = TakeStep(*at, steps.front());
    if (!next.ok()) return records_.push_back({nullptr, node, Shape::kNameTwice});
    if (*next == nullptr && steps.size() > 1 && IsEmptyElement(*at)) return;
    if (*next == nullptr) break;
    at = *next;
  }
  records_.push_back(steps.empty() ? Record{at, node, Shape::kMember}
                                   : Record{nullptr, node, Shape::kNoWrapper});
}

std::uint32_t Splitter::AddNode(const Value* value, std::uint32_t parent, int level) {
  nodes_.push_back({value, parent, level, parent == kNoNode ? 0 : nodes_[parent].items,
                    static_cast<std::uint32_t>(records_.size())});
  return static_cast<std::uint32_t>(nodes_.size() - 1);
}

Result<const Value*> Splitter::Get(std::size_t record) {
  if (!listed()) {
    RETURN_IF_ERROR(documents_.failure());
    return documents_.format() == nullptr ? nullptr : documents_.Get(record);
  }
  const Record& part = records_[record];
  if (part.value != nullptr) return part.value;
  if (part.shape == Shape::kDocument) return documents_.Get(part.index);
  return Invalid(part.shape == Shape::kNoWrapper
                     ? "the body has nothing where `records` points"
                     : "the body gives a name of the `records` path twice");
}

std::optional<Body> Splitter::BodyOf(std::size_t record, Buffer& scratch) {
  const std::optional<Body>& body = documents_.body();
  if (!body || documents_.format() == nullptr) return body;
  if (!listed() || records_[record].shape == Shape::kDocument) {
    if (documents_.reader()->is_one_document()) return body;
    const std::string_view text =
        documents_.reader()->TextOf(listed() ? records_[record].index : record);
    if (!text.empty()) return Body{text, body->structured};
  }
  scratch.Clear();
  if (const Value* value = Get(record).value_or(nullptr)) AppendJson(*value, scratch);
  return Body{scratch.view(), body->structured};
}

const Value* Splitter::Ancestor(std::size_t record, int level) const {
  if (!listed()) return level == 0 ? UnlistedValue(record) : nullptr;
  const Record& part = records_[record];
  if (part.shape == Shape::kDocument) return level == 0 ? part.value : nullptr;
  std::uint32_t node = part.index;
  if (part.shape == Shape::kElement && nodes_[node].level + 1 == level) return part.value;
  while (node != kNoNode && nodes_[node].level > level) node = nodes_[node].parent;
  return node != kNoNode && nodes_[node].level == level ? nodes_[node].value : nullptr;
}

Splitter::Place Splitter::PlaceInList(std::size_t record) const {
  if (!listed() || records_[record].shape == Shape::kDocument) return {};
  const Node& node = nodes_[records_[record].index];
  if (records_[record].shape == Shape::kElement) return {record - node.first_record, node.items};
  return node.parent == kNoNode ? Place() : Place{node.index, nodes_[node.parent].items};
}

void Splitter::Lineage(std::size_t record, std::vector<const Value*>& values) const {
  values.clear();
  if (!listed()) {
    if (const Value* value = UnlistedValue(record)) values.push_back(value);
    return;
  }
  const Record& part = records_[record];
  if (part.value != nullptr) values.push_back(part.value);
  if (part.shape == Shape::kDocument) return;
  for (std::uint32_t node = part.index; node != kNoNode; node = nodes_[node].parent)
    values.push_back(nodes_[node].value);
}

}  // namespace forebay::rows
