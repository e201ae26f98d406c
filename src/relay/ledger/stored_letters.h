// Finds and reads the stored groups of dead letters, in either format version.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "storage/log/log.h"
#include "storage/log/skips.h"

namespace forebay::relay {

struct StoredLetters {
  std::string space;
  storage::Sequence key = 0;
  storage::SkipPage listing;
  storage::Block block;  // once it is loaded; empty if it is damaged
  std::int64_t stored_bytes = 0;

  storage::LaneId lane() const { return listing.front().lane; }
  // Null if the letter's event is damaged.
  const storage::Event* EventOf(const storage::Skip& letter) const;
};

// Visits the groups of all sources in the order of their ids, without their events.
class LetterScan {
 public:
  // It begins with the group that would hold the letter after this one.
  LetterScan(const storage::Log& log, storage::LaneId lane, storage::Sequence after);

  // Nothing at the end.
  Result<std::optional<StoredLetters>> Next();

 private:
  struct Source {
    std::string space;
    storage::KeyRange keys;
    std::optional<StoredLetters> next;
  };

  const storage::Log& log_;
  const std::vector<storage::Rename> renames_;
  std::vector<Source> sources_;
};

// Reads the group's events. False if the group has been changed or removed since it was listed.
Result<bool> LoadEvents(const storage::Log& log, StoredLetters& group);

void DeleteGroup(storage::Change& change, const StoredLetters& group);
void WriteGroup(storage::Change& change, const std::string& space, storage::Sequence key,
                storage::DeadLetterGroup group);

}  // namespace forebay::relay
