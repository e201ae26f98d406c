#include "relay/reduce/window_plan.h"

#include <algorithm>

#include "base/crypto.h"

namespace forebay::relay {
namespace {

using Entry = WindowPlan::Entry;

// A plan holds many windows, so a sample with more text than this goes alone.
constexpr std::size_t kMostTextInAWindow = 1024;

bool IsLarge(const Sample& sample) {
  std::size_t bytes = sample.series.size();
  for (const Cell& cell : sample.values) {
    if (const auto* text = std::get_if<std::string>(&cell)) bytes += text->size();
  }
  return bytes > kMostTextInAWindow;
}

}  // namespace

WindowPlan::WindowPlan(const config::Window& rules, const std::vector<WindowMark>& marks)
    : every_(rules.every), grace_(rules.grace) {
  for (const WindowMark& mark : marks) {
    if (mark.kind == WindowMark::Kind::kBadRecord) {
      bad_records_.push_back(mark.last);
    } else {
      marks_.emplace(mark.window, mark);
    }
  }
  std::ranges::sort(bad_records_);
}

WindowMark WindowPlan::MarkOf(const WindowRow& row, WindowMark::Kind kind) {
  std::string name = row.series;
  PutSigned(row.start_us, name);
  return {kind, Digest(name), row.last};
}

const WindowMark* WindowPlan::FindMark(const WindowRow& row, RecordId id) const {
  if (marks_.empty()) return nullptr;
  const WindowMark* nearest = nullptr;
  for (auto [at, end] = marks_.equal_range(MarkOf(row, {}).window); at != end; ++at) {
    const WindowMark& mark = at->second;
    if (mark.last >= id && (nearest == nullptr || std::tie(mark.last, mark.kind) <
                                                      std::tie(nearest->last, nearest->kind)))
      nearest = &mark;
  }
  return nearest;
}

// The window's end is counted from the sample's own time, so it does not matter how far the
// device's clock is from the relay's.
Entry& WindowPlan::Open(RecordId id, const Sample& sample, Instant now, Duration age) {
  Entry& entry =
      entries_.emplace_back(Entry{.first = id, .row = WindowRow::Around(sample, Micros(every_))});
  const Duration left = every_ - std::chrono::microseconds(TimeOf(sample) - entry.row.start_us);
  entry.closes_at = now + std::max<Duration>(left - age, 0s) + grace_;
  entry.closes_by = now + every_ + 2 * grace_;
  if (const WindowMark* mark = FindMark(entry.row, id)) {
    entry.marked_last = mark->last;
    entry.dissolves = mark->kind == WindowMark::Kind::kDissolved;
    if (mark->kind != WindowMark::Kind::kClosed) entry.kind = Entry::Kind::kNoRow;
  }
  // Once a series has moved on to a later window, an earlier one waits only for stragglers.
  OpenWindows& windows = open_[sample.series];
  if (!windows.empty()) {
    Entry& newest = *windows.rbegin()->second;
    Entry& earlier = newest.row.start_us < entry.row.start_us ? newest : entry;
    earlier.closes_at = std::min(earlier.closes_at, now + grace_);
  }
  windows[entry.row.start_us] = &entry;
  entry.takes_samples = true;
  entry.number = dropped_ + entries_.size() - 1;
  return entry;
}

Entry* WindowPlan::FindOpen(const Sample& sample) {
  const std::int64_t start_us = WindowStartOf(sample, Micros(every_));
  // Series mostly come in the same order each time, and a look-up misses the cache.
  if (const std::size_t guess = ++last_found_ - dropped_; guess < entries_.size()) {
    Entry& entry = entries_[guess];
    if (entry.takes_samples && entry.row.start_us == start_us && entry.row.series == sample.series)
      return &entry;
  }
  const auto series = open_.find(sample.series);
  if (series == open_.end()) return nullptr;
  const auto found = series->second.find(start_us);
  if (found == series->second.end()) return nullptr;
  last_found_ = found->second->number;
  return found->second;
}

bool WindowPlan::Add(RecordId id, const Sample& sample, Instant now, Duration age,
                     bool has_room_for_series) {
  if (std::ranges::binary_search(bad_records_, id)) {
    entries_.push_back({id, Entry::Kind::kLeftOver});
    return true;
  }
  Entry* entry = FindOpen(sample);
  const bool has_room = entry != nullptr || has_room_for_series || open_.contains(sample.series);
  const bool is_large = IsLarge(sample);
  // No window may reach past a sample that it lacks.
  if (entry != nullptr && (entry->marked_last ? entry->marked_last < id : is_large))
    Detach(*std::exchange(entry, nullptr));
  if (entry == nullptr &&
      (is_large || (!has_room && !FindMark(WindowRow::Around(sample, Micros(every_)), id)))) {
    entries_.push_back({id, Entry::Kind::kAlone});
    return has_room;
  }
  if (entry == nullptr) entry = &Open(id, sample, now, age);
  if (entry->kind == Entry::Kind::kWindow) entry->row.Add(sample, id);
  entry->closes_at = std::min(std::max(entry->closes_at, now + grace_), entry->closes_by);
  if (entry->dissolves) entries_.push_back({id, Entry::Kind::kAlone});
  return true;
}

void WindowPlan::AddBad(RecordId id) {
  entries_.push_back({id, Entry::Kind::kLeftOver});
  if (!std::ranges::binary_search(bad_records_, id))
    new_marks_.push_back({WindowMark::Kind::kBadRecord, 0, id});
}

void WindowPlan::Detach(Entry& entry) {
  if (!std::exchange(entry.takes_samples, false)) return;
  const auto series = open_.find(entry.row.series);
  series->second.erase(entry.row.start_us);
  if (series->second.empty()) open_.erase(series);
}

template <typename IsDue>
void WindowPlan::CloseWhile(const IsDue& is_due) {
  for (; closed_ < entries_.size(); ++closed_) {
    Entry& oldest = entries_[closed_];
    if (oldest.kind == Entry::Kind::kAlone || oldest.kind == Entry::Kind::kLeftOver) continue;
    if (!is_due(oldest)) return;
    Detach(oldest);
    if (!oldest.marked_last) new_marks_.push_back(MarkOf(oldest.row, WindowMark::Kind::kClosed));
  }
}

void WindowPlan::Close(RecordId unread, Instant now, std::size_t spare) {
  CloseWhile([&](const Entry& oldest) {
    const bool crowded = entries_.size() - closed_ > 2 * open_.size() + spare;
    return oldest.marked_last ? oldest.marked_last < unread : crowded || now >= oldest.closes_at;
  });
}

void WindowPlan::CloseAll() {
  CloseWhile([](const Entry& /*oldest*/) { return true; });
}

std::optional<RecordId> WindowPlan::first_open() const {
  return closed_ < entries_.size() ? std::optional(entries_[closed_].first) : std::nullopt;
}

Instant WindowPlan::next_closing() const {
  return closed_ < entries_.size() ? entries_[closed_].closes_at : kNever;
}

const Entry* WindowPlan::NextRow(RecordId id) const {
  const auto entry =
      std::find_if(std::ranges::lower_bound(entries_, id, {}, &Entry::first), entries_.end(),
                   [](const Entry& later) { return later.kind != Entry::Kind::kNoRow; });
  return entry == entries_.end() ? nullptr : &*entry;
}

const Entry* WindowPlan::RowFrom(RecordId id) const {
  for (auto entry = std::ranges::lower_bound(entries_, id, {}, &Entry::first);
       entry != entries_.end() && entry->first.sequence == id.sequence; ++entry) {
    if (entry->kind != Entry::Kind::kNoRow) return &*entry;
  }
  return nullptr;
}

const Entry* WindowPlan::RowAt(RecordId id) const {
  for (auto entry = std::ranges::lower_bound(entries_, id, {}, &Entry::first);
       entry != entries_.end() && entry->first == id; ++entry) {
    if (entry->kind != Entry::Kind::kNoRow) return &*entry;
  }
  return nullptr;
}

void WindowPlan::DropBefore(RecordId id) {
  for (; closed_ > 0 && entries_.front().first < id; --closed_, ++dropped_) entries_.pop_front();
}

}  // namespace forebay::relay
