// Watches the sources that a push has changed, and says whether the gateway must go back.
#pragma once

#include <set>

#include "admin/report.h"
#include "remote/state.h"

namespace forebay::remote {

// How each of the `changed` sources is doing. `staying` are the sources after the push. All names
// are in lower case. A new source is judged only
// if another is removed, since it may be that one under a new name.
std::map<std::string, Before> SourcesBefore(const admin::Report& report,
                                            const std::set<std::string>& changed,
                                            const std::set<std::string>& staying);

// Of the lanes of those `sources`.
std::vector<Mark> MarksOf(const admin::Report& report,
                          const std::map<std::string, Before>& sources);

class Trial {
 public:
  // It counts all events since the marks, including those that an earlier run of the relay passed.
  Trial(const WayBack& way, Instant now);

  // Call it every second or so. It returns true once the push has passed. If the gateway must go
  // back, it fails and says why.
  Result<bool> Judge(const admin::Report& report, Instant now);
  // True while the source, named in lower case, is expected to have an event and has had none.
  bool Awaits(const std::string& source) const { return sources_.at(source).before.patience_s > 0; }
  Duration age(Instant now) const { return now - began_; }

 private:
  struct Tally {
    std::int64_t events = 0;
    std::int64_t bad = 0;
  };
  struct Watched {
    Before before;
    std::map<std::string, Tally> by_table;  // since the trial began
    std::optional<std::int64_t> received;   // at the last look
    // Each says since when that has held without a break.
    std::optional<Instant> blocked_since;
    std::optional<Instant> not_reading_since;
    std::optional<Instant> only_bad_since;
    std::optional<Instant> silent_since;
  };

  void Count(const admin::SourceReport& source, Watched& watched);
  static Status FindSilence(const admin::SourceReport& source, Watched& watched, Instant now);
  Status FindHarm(const admin::SourceReport& source, bool is_blocked, Watched& watched,
                  Instant now) const;

  const Instant began_;
  std::map<std::string, Watched> sources_;
  // By lane, table, and where the count began.
  std::map<std::tuple<storage::LaneId, std::string, storage::Sequence>, Mark> last_seen_;
};

}  // namespace forebay::remote
