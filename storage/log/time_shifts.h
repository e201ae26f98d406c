// What to add to the stored times of a lane's events to get the true ones. A box can learn the time
// long after it has logged an event, and its blocks are not written again for that.
#pragma once

#include <cstdint>
#include <vector>

#include "storage/log/range.h"

namespace forebay::storage {

// A stretch of one boot, all of whose stored times are off by the same amount.
struct Era {
  std::uint64_t id = 0;  // 0 for times that nobody corrects
  std::int64_t shift_us = 0;
  bool operator==(const Era&) const = default;
};

struct TimeShifts {
  // It covers the events after `after`, up to the next span. Within a span, times never go back.
  struct Span {
    Sequence after = kBeforeFirst;
    Era era;
  };

  std::vector<Span> spans;    // in order
  std::int64_t revision = 0;  // rises with each change, so that a salvage can tell the latest

  std::int64_t ShiftOf(Sequence sequence) const;
  bool ShiftsAnyOf(Range range) const;
  bool SpanBeginsAfter(Sequence sequence) const;

  // The events after `after` are of this era.
  void Note(Sequence after, Era era);
  bool Has(std::uint64_t era) const;
  // Gives the era with this id its new shift.
  void Correct(Era era);
  // The events up to `through` have left the log.
  void ForgetThrough(Sequence through);
};

}  // namespace forebay::storage
