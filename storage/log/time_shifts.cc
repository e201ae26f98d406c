#include "storage/log/time_shifts.h"

#include <algorithm>

namespace forebay::storage {
namespace {

// Each boot during one outage adds a span, and every commit writes them all.
constexpr std::size_t kMostSpans = 64;

}  // namespace

std::int64_t TimeShifts::ShiftOf(Sequence sequence) const {
  const auto later = std::ranges::lower_bound(spans, sequence, {}, &Span::after);
  return later == spans.begin() ? 0 : std::prev(later)->era.shift_us;
}

bool TimeShifts::ShiftsAnyOf(Range range) const {
  return ShiftOf(range.first) != 0 || std::ranges::any_of(spans, [&](const Span& span) {
           return span.era.shift_us != 0 && span.after >= range.first && span.after < range.last;
         });
}

bool TimeShifts::SpanBeginsAfter(Sequence sequence) const {
  return std::ranges::binary_search(spans, sequence, {}, &Span::after);
}

void TimeShifts::Note(Sequence after, Era era) {
  if (era.id == (spans.empty() ? 0 : spans.back().era.id)) return;
  if (spans.size() >= kMostSpans) {
    // Joining two old spans with the same shift changes no time.
    const auto shift = [](const Span& span) { return span.era.shift_us; };
    const auto old_end = spans.begin() + kMostSpans / 2;
    const auto first = std::ranges::adjacent_find(spans.begin(), old_end, {}, shift);
    if (first != old_end) spans.erase(std::next(first));
  }
  spans.push_back({after, era});
  ++revision;
}

bool TimeShifts::Has(std::uint64_t era) const {
  return std::ranges::any_of(spans, [era](const Span& span) { return span.era.id == era; });
}

void TimeShifts::Correct(Era era) {
  for (Span& span : spans) {
    if (span.era.id == era.id) span.era = era;
  }
  ++revision;
}

void TimeShifts::ForgetThrough(Sequence through) {
  const auto later = std::ranges::upper_bound(spans, through, {}, &Span::after);
  if (later - spans.begin() > 1) spans.erase(spans.begin(), std::prev(later));
}

}  // namespace forebay::storage
