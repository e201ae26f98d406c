// The heartbeats that Zerobus has not acknowledged. Through an outage they are kept in the log,
// thinned so that they cover all of it in bounded room. For one thread.
#pragma once

#include <map>

#include "storage/log/log.h"

namespace forebay::heartbeat {

struct Beat {
  std::int64_t at_us = 0;
  std::uint64_t states = 0;       // a digest; a beat that changes it is thinned out last
  std::vector<std::string> rows;  // JSON, one for each source
  storage::Era era;               // of the clock that gave its times
};

class Unsent {
 public:
  static constexpr std::size_t kMaxBeats = 200;
  static constexpr std::size_t kMaxBytes = 256 << 10;

  explicit Unsent(storage::Log& log) : log_(log) {}
  Status Load();

  // Returns its id. Ids rise.
  std::uint64_t Add(Beat beat);
  void Remove(std::uint64_t id);
  // Corrects the times of the beats that were made in this era under another shift. Returns true if
  // there were any.
  bool FollowClock(storage::Era era);
  // Stages those that are only in memory.
  void Store();
  const std::map<std::uint64_t, Beat>& beats() const { return beats_; }

 private:
  void Thin();

  storage::Log& log_;
  std::map<std::uint64_t, Beat> beats_;
  std::uint64_t next_id_ = 1;
  std::uint64_t stored_through_ = 0;
};

}  // namespace forebay::heartbeat
