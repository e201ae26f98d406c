#include "rows/route/path_lookup.h"

#include <algorithm>

#include "rows/route/path_walk.h"

namespace forebay::rows {
namespace {

bool IsWildcard(const config::PathStep& step) { return step.kind == config::PathStep::Kind::kEach; }

}  // namespace

PathLookup::PathLookup(const config::JsonPath& path, const std::optional<config::JsonPath>& records)
    : from_document_(!path.from_record && !records) {
  auto rest = path.steps.begin();
  if (!path.from_record && records) {
    const auto [mine, theirs] = std::ranges::mismatch(path.steps, records->steps);
    if (theirs == records->steps.end()) {
      rest = mine;
    } else {
      level_ = static_cast<int>(std::count_if(rest, mine, IsWildcard));
      rest = std::find_if(std::make_reverse_iterator(mine), path.steps.rend(), IsWildcard).base();
      from_document_ = level_ == 0;
    }
  }
  steps_.assign(rest, path.steps.end());
  collects_ = std::ranges::any_of(steps_, IsWildcard);
}

Status PathLookup::Find(Splitter& splitter, std::size_t record) {
  if (!level_) return FindFrom(splitter, splitter.Get(record).value_or(nullptr));
  const Value* ancestor = splitter.Ancestor(record, *level_);
  if (start_ == std::pair(splitter.serial(), ancestor)) return status_;
  return FindFrom(splitter, ancestor);
}

Status PathLookup::FindInDocument(Splitter& splitter, const Value* document) {
  return FindFrom(splitter, from_document_ ? document : nullptr);
}

Status PathLookup::FindFrom(Splitter& splitter, const Value* start) {
  start_ = {splitter.serial(), start};
  found_.clear();
  collected_.clear();
  return status_ =
             start == nullptr ? Ok() : Walk(*start, steps_, splitter.documents().json(), found_);
}

void PathLookup::FreeScratch() {
  constexpr std::size_t kMaxKeptBytes = 64 << 10;
  if (formats::BytesOf(found_) + formats::BytesOf(collected_) <= kMaxKeptBytes) return;
  start_ = {};
  found_ = std::vector<const Value*>();
  collected_ = std::vector<Value>();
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
