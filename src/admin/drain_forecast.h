// Says when one source will have caught up, from how fast its backlog has been shrinking.
#pragma once

#include <deque>

#include "admin/report.h"

namespace forebay::admin {

// For one thread.
class DrainForecast {
 public:
  // Call it about once a second.
  void Sample(const SourceReport& source, Instant now);
  // The seconds until the log's backlog, and what a hub still holds, are delivered. Nothing unless
  // the backlog is draining at a steady rate.
  std::optional<double> SecondsLeft(const SourceReport& source, std::int64_t now_us,
                                    Instant now) const;

 private:
  struct Point {
    Instant at;
    std::int64_t received = 0;
    std::int64_t pending = 0;
    bool held_back = false;  // the source has more than the log has taken

    std::int64_t passed() const { return received - pending; }
  };
  // A hub partition's last sequence number, when it was first seen.
  struct End {
    Instant at;
    storage::Sequence sequence = 0;
  };
  // What a hub holds that the log has not read.
  struct Upstream {
    double events = 0;
    double added_per_second = 0;
  };
  using Points = std::deque<Point>;

  // A hub is asked for its ends only now and then, so this allows for what has come since.
  Upstream UpstreamOf(const SourceReport& source, Instant now) const;
  // How many more events a second have left the log than have come, over the longest time since
  // `first` in which that was steady. With `added_per_second`, that many count as having come.
  std::optional<double> SteadyGain(const Points::const_iterator& first, const Point& now,
                                   std::optional<double> added_per_second) const;
  std::optional<double> SecondsWithHub(const SourceReport& source, const Point& now) const;
  std::optional<double> SecondsOfLogAlone(const Point& now) const;

  Points points_;  // since delivery last started or events were last given up; oldest first
  std::int64_t given_up_ = 0;
  std::map<std::string, std::deque<End>> ends_;  // by partition: the last three
};

}  // namespace forebay::admin
