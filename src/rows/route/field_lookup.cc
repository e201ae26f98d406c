#include "rows/route/field_lookup.h"

#include <algorithm>

#include "base/text.h"

namespace forebay::rows {

FieldLookup::FieldLookup(const config::JsonPath& path,
                         const std::vector<config::JsonPath>& more_paths,
                         const std::optional<config::JsonPath>& records) {
  const auto add = [&](const config::JsonPath& part) {
    within_record_ |= parts_.emplace_back(part, records).within_record() && !part.gives_key;
  };
  add(path);
  std::ranges::for_each(more_paths, add);
}

Status FieldLookup::Find(Splitter& splitter, std::size_t record) {
  for (PathLookup& part : parts_) RETURN_IF_ERROR(part.Find(splitter, record));
  if (joins()) Join();
  return Ok();
}

Status FieldLookup::FindInDocument(Splitter& splitter, const Value* document) {
  for (PathLookup& part : parts_) RETURN_IF_ERROR(part.FindInDocument(splitter, document));
  if (joins()) Join();
  return Ok();
}

void FieldLookup::Join() {
  text_.clear();
  lacks_a_part_ = has_large_part_ = false;
  for (PathLookup& part : parts_) {
    const Value* value = part.value();
    if (value != nullptr && value->meaning == Value::Meaning::kElement) value = OwnTextOf(*value);
    // Each record may join the same value of its document again.
    constexpr std::size_t kLongestPart = 4096;
    has_large_part_ |=
        value != nullptr && (value->container() || value->text.size() > kLongestPart);
    if (has_large_part_) value = nullptr;
    const bool lacking =
        value == nullptr || value->kind == Value::Kind::kNull || Trim(value->text).empty();
    lacks_a_part_ |= lacking;
    if (!lacking) text_.append(text_.empty() ? "" : " ").append(Trim(value->text));
  }
  joined_ = {.kind = Value::Kind::kString, .text = text_};
  joined_if_any_ = text_.empty() ? nullptr : &joined_;
}

std::span<const Value* const> FieldLookup::found() const {
  if (!joins()) return parts_.front().found();
  return {&joined_if_any_, lacks_a_part_ ? 0U : 1U};
}

const char* FieldLookup::flaw(bool as_string) const {
  if (std::ranges::any_of(parts_, &PathLookup::lengths_differ))
    return "the list that [#] indexes is not as long as the list of records";
  if (has_large_part_) return "one of its paths leads to an array, an object or over 4 KiB";
  // A date without its time would pass for midnight.
  return lacks_a_part_ && !text_.empty() && !as_string ? "one of its paths has no value" : nullptr;
}

void FieldLookup::AddTaken(std::vector<const Value*>& taken) const {
  for (const PathLookup& part : parts_) part.AddTaken(taken);
}

void FieldLookup::FreeScratch() {
  for (PathLookup& part : parts_) part.FreeScratch();
  std::string().swap(text_);
}

}  // namespace forebay::rows
