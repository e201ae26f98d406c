#include "rows/route/path_lookup.h"

#include <algorithm>
#include <array>

#include "rows/route/path_walk.h"

namespace forebay::rows {
namespace {

bool IsWildcard(const config::PathStep& step) { return step.kind == config::PathStep::Kind::kEach; }

bool SameStep(const config::PathStep& a, const config::PathStep& b) {
  return a.kind == b.kind && a.name == b.name && a.index == b.index;
}

}  // namespace

PathLookup::PathLookup(const config::JsonPath& path, const std::optional<config::JsonPath>& records)
    : gives_key_(path.gives_key), from_document_(!path.from_record && !records) {
  auto rest = path.steps.begin();
  if (!path.from_record && records) {
    const auto [mine, theirs] = std::ranges::mismatch(path.steps, records->steps, SameStep);
    if (theirs == records->steps.end()) {
      rest = mine;
    } else {
      level_ = static_cast<int>(std::count_if(rest, mine, IsWildcard));
      rest = std::find_if(std::make_reverse_iterator(mine), path.steps.rend(), IsWildcard).base();
      from_document_ = level_ == 0;
    }
  }
  collects_ = std::any_of(rest, path.steps.end(), IsWildcard);
  const auto own_index = std::ranges::find(
      rest, path.steps.end(), config::PathStep::Kind::kOwnIndex, &config::PathStep::kind);
  steps_.assign(rest, own_index);
  if (own_index != path.steps.end())
    steps_after_own_index_.emplace(own_index + 1, path.steps.end());
}

Status PathLookup::Find(Splitter& splitter, std::size_t record) {
  const Value* start =
      level_ ? splitter.Ancestor(record, *level_) : splitter.Get(record).value_or(nullptr);
  if (!level_ || start_ != std::pair(splitter.serial(), start)) status_ = FindFrom(splitter, start);
  if (!status_.ok() || !steps_after_own_index_) return status_;
  return FindPartners(splitter, splitter.PlaceInList(record));
}

Status PathLookup::FindInDocument(Splitter& splitter, const Value* document) {
  return status_ = FindFrom(splitter, from_document_ ? document : nullptr);
}

Status PathLookup::FindFrom(Splitter& splitter, const Value* start) {
  start_ = {splitter.serial(), start};
  found_.clear();
  collected_.clear();
  lists_.clear();
  items_.clear();
  if (start == nullptr) return Ok();
  formats::NestedJson& json = splitter.documents().json();
  RETURN_IF_ERROR(Walk(*start, steps_, json, steps_after_own_index_ ? lists_ : found_));
  if (gives_key_) ReplaceByKeys();
  std::erase_if(lists_, [](const Value* list) { return list->kind == Value::Kind::kNull; });
  std::optional<std::size_t> length;
  for (const Value* list : lists_) {
    const std::size_t before = items_.size();
    RETURN_IF_ERROR(
        Walk(*list, std::array{config::PathStep{config::PathStep::Kind::kEach}}, json, items_));
    if (!length) length = items_.size();
    if (items_.size() - before == *length) continue;
    items_.clear();  // so that they are as long as no record's list
    break;
  }
  return Ok();
}

Status PathLookup::FindPartners(Splitter& splitter, Splitter::Place place) {
  found_.clear();
  collected_.clear();
  lengths_differ_ = items_.size() != lists_.size() * place.count;
  for (std::size_t at = place.index; !lengths_differ_ && at < items_.size(); at += place.count)
    RETURN_IF_ERROR(
        Walk(*items_[at], *steps_after_own_index_, splitter.documents().json(), found_));
  if (gives_key_) ReplaceByKeys();
  return Ok();
}

// An element of an array has no key.
void PathLookup::ReplaceByKeys() {
  keys_.resize(found_.size());
  for (std::size_t i = 0; i < found_.size(); ++i) {
    const std::string_view key = found_[i]->key;
    keys_[i] = {.kind = key.empty() ? Value::Kind::kNull : Value::Kind::kString, .text = key};
    found_[i] = &keys_[i];
  }
}

void PathLookup::AddTaken(std::vector<const Value*>& taken) const {
  if (gives_key_ || lengths_differ_) return;
  // The other records take the rest of a list that [#] indexes.
  const bool takes_lists = steps_after_own_index_ && steps_after_own_index_->empty();
  const std::vector<const Value*>& values = takes_lists ? lists_ : found_;
  taken.insert(taken.end(), values.begin(), values.end());
}

void PathLookup::FreeScratch() {
  constexpr std::size_t kMaxKeptBytes = 64 << 10;
  if (formats::BytesOf(found_) + formats::BytesOf(collected_) + formats::BytesOf(items_) +
          formats::BytesOf(lists_) <=
      kMaxKeptBytes)
    return;
  start_ = {};
  for (auto* values : {&found_, &lists_, &items_}) *values = std::vector<const Value*>();
  for (auto* values : {&collected_, &keys_}) *values = std::vector<Value>();
}

const Value* PathLookup::value() {
  if (found_.empty()) return nullptr;
  if (!collects_) return found_.front();
  if (collected_.empty()) {
    collected_.push_back({Value::Kind::kArray});
    for (const Value* item : found_) collected_.insert(collected_.end(), item, item->next());
    collected_.front().inside = static_cast<std::uint32_t>(collected_.size() - 1);
  }
  return collected_.data();
}

}  // namespace forebay::rows
