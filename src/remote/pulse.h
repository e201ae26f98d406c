// Learns how long each source usually goes without an event, so that a push which silences one can
// be told from a quiet spell.
#pragma once

#include "admin/report.h"

namespace forebay::remote {

class Pulse {
 public:
  // Call it every second or so.
  void Observe(const admin::Report& report, Instant now);

  // How long a silence is too long. Nothing unless the source has had events steadily for a minute.
  std::optional<Duration> Patience(const std::string& source, Instant now) const;

 private:
  struct Arrivals {
    std::int64_t received = 0;
    std::int64_t times = 0;  // that `received` has risen
    Instant first_at;
    Instant last_at;
    // Of this hour and of the one before.
    Duration longest_gap{};
    Duration earlier_longest_gap{};
    Instant hour_ends_at;
  };

  std::map<std::string, Arrivals> sources_;
};

}  // namespace forebay::remote
