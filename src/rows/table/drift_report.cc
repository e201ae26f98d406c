#include "rows/table/drift_report.h"

#include <algorithm>

#include "base/text.h"
#include "relay/parts.h"

namespace forebay::rows {

void DriftReport::Add(const storage::Origin& origin, Record record, const Drift& drift) {
  if (drift.missing + drift.unknown + drift.bad_values == 0) return;
  auto place = std::ranges::find_if(counted_through_,
                                    [&](const auto& entry) { return entry.first == origin; });
  if (place == counted_through_.end())
    place = counted_through_.emplace(place, origin, Record(record.first, -1));
  if (record <= place->second) return;
  place->second = record;

  shared_.Count(source_, [&](relay::SourceCounters& counters) {
    counters.missing_fields += drift.missing;
    counters.unknown_fields += drift.unknown;
    counters.bad_values += drift.bad_values;
  });
  if (drift.a_missing_column != nullptr) a_missing_column_ = drift.a_missing_column->path;
  news_ = true;
  if (clock_.Now() >= next_report_) Report();
}

void DriftReport::Report() {
  if (!std::exchange(news_, false)) return;
  next_report_ = clock_.Now() + 10min;
  const relay::SourceCounters counters = shared_.counters(source_);
  // An unknown field's name is event content, so no message may quote it.
  health_.Note(
      Level::kWarning, relay::SourcePart(source_).name,
      fmt::format(
          "events differ from the columns. Since the start: {} missing fields{}, {} unknown "
          "fields{}{}",
          counters.missing_fields,
          counters.missing_fields > 0 ? " (NULL; the latest was " + a_missing_column_ + ")" : "",
          counters.unknown_fields,
          counters.unknown_fields == 0 || rescued_ ? ""
                                                   : " (left out; a rescue_column would keep them)",
          counters.bad_values == 0 ? ""
                                   : ", " + Counted(counters.bad_values, "bad value") + " (NULL)"));
}

}  // namespace forebay::rows
