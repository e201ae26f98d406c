// What the log takes on disk at one moment, and how its cap is shared between the sources.
//
//   |<------------------ usable ------------------>|<------------ headroom ------------>|
//   | reserved for each source | for whoever needs | garbage | dead letters | compaction |
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "storage/log/engine.h"

namespace forebay::relay {

struct Budget {
  struct Space {
    std::int64_t bytes = 0;
    std::int64_t garbage = 0;      // the part of `bytes` that is deleted, but not yet compacted
    std::int64_t index_bytes = 0;  // the part that compacting rewrites
  };
  // Without garbage.
  struct Use {
    std::int64_t events = 0;
    std::int64_t dead_letters = 0;
  };

  std::int64_t max_size = 0;
  std::vector<std::string> sources;  // those that share the cap, in order
  std::int64_t total = 0;            // every file in the folder
  std::int64_t unmeasured = 0;       // the part of `total` that is an estimate, and too high
  std::int64_t unflushed = 0;        // the part that is in write-ahead files
  storage::VolumeRoom volume;
  std::map<std::string, Space> spaces;
  std::map<std::string, Use> by_source;

  // Call it once the fields above are filled in. It sets the next three.
  void AddUp();
  std::int64_t all_garbage = 0;
  std::int64_t owed_to_all = 0;  // what the sources have yet to use of their reserves
  std::int64_t least_room = 0;   // that any source has

  std::int64_t headroom() const { return storage::Headroom(max_size); }
  // Up to this much garbage counts as free already, so that room returns as soon as events are
  // delivered, and compaction can wait until it is worth its writes.
  std::int64_t garbage_allowance() const { return headroom() / 4; }

  // How far a source may go past its part, for what was on its way when it paused.
  std::int64_t overrun() const { return headroom() / 8; }
  Use UseOf(const std::string& source) const;
  std::int64_t Used(const std::string& source) const;
  // How much more `source` may take in; negative when it is over.
  std::int64_t Room(const std::string& source) const;
  // The most that `source` can hold, as long as the others keep what they have.
  std::int64_t PartOf(const std::string& source) const;
  // How much more may be written for dead letters, which can use a part of the headroom.
  std::int64_t RoomForDeadLetters() const { return max_size - headroom() / 2 - total; }
  // True when some source is out of room, or nearly.
  bool Tight() const { return least_room < max_size / 16; }

  std::int64_t usable() const { return max_size - headroom(); }
  std::int64_t reserved_for_each() const;
  std::int64_t OwedTo(const std::string& source) const;
};

}  // namespace forebay::relay
