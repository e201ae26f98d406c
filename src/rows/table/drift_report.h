#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "base/clock.h"
#include "base/health.h"
#include "relay/shared_state.h"
#include "rows/convert/converter.h"
#include "storage/log/lane.h"

namespace forebay::rows {

// Counts missing fields, unknown fields and bad values, and prints a warning now and then, since
// they mean that a producer has changed.
class DriftReport {
 public:
  DriftReport(std::string source, Health& health, relay::SharedState& shared, const Clock& clock,
              bool rescued)
      : source_(std::move(source)),
        health_(health),
        shared_(shared),
        clock_(clock),
        rescued_(rescued) {}
  DriftReport(const DriftReport&) = delete;
  ~DriftReport() { Report(); }

  // A record that is made into a row again is not counted again.
  using Record = std::pair<storage::Sequence, std::int64_t>;
  void Add(const storage::Origin& origin, Record record, const Drift& drift);

 private:
  void Report();

  const std::string source_;
  Health& health_;
  relay::SharedState& shared_;
  const Clock& clock_;
  const bool rescued_;
  std::vector<std::pair<storage::Origin, Record>> counted_through_;
  std::string a_missing_column_;
  bool news_ = false;
  Instant next_report_;
};

}  // namespace forebay::rows
