// A reading that arrives an hour late looks like a live one of the repeated hour's second pass, and
// one from a clock that is ahead looks like one of the first. The event itself cannot show this,
// but the events before it often do. This watches for them.
#pragma once

#include <map>
#include <set>
#include <string>
#include <utility>

#include "rows/convert/repeated_hour.h"

namespace forebay::rows {

// It keeps anything only of events that arrive within a day of a repeated hour.
class ArrivalWatch {
 public:
  // A partition, and a column's path.
  using Series = std::pair<std::string, std::string>;

  // `newest` is the latest time of the series in an event. It is repeated if it stayed ambiguous.
  void Note(const Series& series, Passes newest, std::int64_t arrived_us, std::int64_t setback_us);
  Arrival Judge(const Series& series, std::int64_t arrived_us) const;

 private:
  struct Doubts {
    // The minutes in which events arrived that were an hour late, from the future, or in a backlog.
    std::set<std::int64_t> late;
    std::set<std::int64_t> early;
    std::set<std::int64_t> catching_up;
    // Of a recent late event.
    std::int64_t arrived_us = 0;
    std::int64_t delay_us = 0;
  };

  std::map<Series, Doubts> doubts_;
};

}  // namespace forebay::rows
