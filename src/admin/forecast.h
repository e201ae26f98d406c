// Says when each source's backlog will fill the log or be drained, from how it has been changing.
#pragma once

#include <deque>

#include "admin/drain_forecast.h"
#include "admin/report.h"
#include "relay/space/budget.h"

namespace forebay::admin {

// For one thread.
class Forecast {
 public:
  // Call it about once a second.
  void Sample(const Report& report, Instant now);
  // Fills in the sources' rates, seconds_until_full and seconds_to_drain. The report must have its
  // backlogs and hops. A figure that would be a guess is left out.
  void AddTo(Report& report, const relay::Budget& budget, Instant now) const;

 private:
  struct Point {
    Instant at;
    std::int64_t received = 0;
    std::int64_t delivered = 0;
    std::map<std::string, std::int64_t> delivered_by_route;
    std::int64_t dead_letter_bytes = 0;
    std::int64_t pending = 0;
    bool delivering = false;
  };

  static Point PointOf(const SourceReport& source, Instant now);
  void AddRates(SourceReport& source, Instant now) const;
  // In bytes a second.
  double GrowthOfDeadLetters(const SourceReport& source, Instant now) const;
  // In events a second, since delivery last stopped or started.
  std::optional<double> GrowthOf(const SourceReport& source, Instant now) const;

  std::map<std::string, std::deque<Point>> points_;  // by source, oldest first
  std::map<std::string, DrainForecast> drains_;      // by source
};

}  // namespace forebay::admin
