// What the source knows about each of its files, and how that is stored.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>

#include "relay/ledger/source_state.h"
#include "sources/files/record_reader.h"

namespace forebay::files {

// One file's content, which keeps its track through renames, copies and zipping.
struct Track {
  // These are stored.
  std::uint64_t id = 0;  // a later track has a higher one
  std::string origin;    // the path that it was written under
  Place place;           // where it is now; no path if only `content` still leads to it
  Stamp stamp;           // when its content was last confirmed
  std::string opening;   // its first few bytes, which may not have been read as a line yet
  Progress progress;
  bool zipped = false;
  bool passed = false;    // it is never read, as a rotation from before the source was set up
  bool finished = false;  // all of it is read, as of `stamp`
  bool is_copy = false;   // it is passed, and gives up its file to any track that needs it
  bool follows_lost_file = false;  // so no rotation is its predecessor
  UnreadEnd unread_end;            // as of `stamp`

  // These last for one run.
  bool stored = false;
  bool in_sight = false;              // the last survey found it
  bool seen = false;                  // any survey did
  bool ready = false;                 // there may be something to read
  std::optional<Instant> changed_at;  // by a writer, during this run
  Instant quiet_since;
  Instant confirm_at = kNever;  // a second write within one tick of its clock leaves the same stamp
  std::optional<Instant> lost_since;
  std::optional<Instant> held_since;  // there is something that may not be read yet
  int growths_while_held = 0;
  bool lacks_line_break = false;  // so its last line waits
  Instant remove_at;              // not before, after a failure
  std::int64_t nuls_real_before = 0;
  std::optional<std::pair<Instant, std::int64_t>> nuls_seen;  // when, and the file's size then
  std::unique_ptr<Content> content;                           // null unless it is kept open
  Status fault;

  bool rotated() const { return place.path != origin; }
  bool has_unread() const {
    return !passed && !finished && (zipped || stamp.size > progress.read.length);
  }
  // Then the file that comes after it may begin with the rest of that record.
  bool ends_mid_record() const;
  // Sets `unread_end` from its file, which has this `stamp`.
  void NoteUnreadEnd(Content& now);
  // False if bytes that were seen and are still unread are not in `now`.
  Result<bool> FindsUnreadEndIn(Content& now) const;
};

std::string Encode(const Track& track);
Result<Track> DecodeTrack(std::string_view stored);

class Tracks {
 public:
  // What is known of the folders. It holds for one value of `paths`.
  struct Folders {
    bool surveyed = false;  // in full, at least once
    std::set<std::string> mounts;
    bool operator==(const Folders&) const = default;
  };

  static Result<Tracks> Load(const relay::SourceState& state, const std::string& paths);

  std::map<std::uint64_t, Track>& all() { return all_; }
  // Null if there is none.
  Track* Find(std::uint64_t id) { return all_.contains(id) ? &all_.at(id) : nullptr; }
  Track& Add(Track track);
  void Erase(std::uint64_t id);
  // Takes it out of all(), and leaves it stored for the next Load. It must not have been touched.
  void Shelve(std::uint64_t id) { all_.erase(id); }
  // Call it for each change of what is stored.
  void Touch(const Track& track) { changed_.insert(track.id); }
  Folders& folders() { return folders_; }
  // True for a file that was passed over, and that `paths` has been widened to match.
  bool IsNewlyWanted(const Track& track, bool wanted) const {
    return track.passed && !track.is_copy && wanted && !folders_.surveyed;
  }

  bool has_changes() const { return !changed_.empty() || folders_ != stored_folders_; }
  relay::StateChanges TakeChanges();

 private:
  Tracks(const relay::StateTopic& topic, std::uint64_t paths) : topic_(topic), paths_(paths) {}

  relay::StateTopic topic_;
  std::uint64_t paths_;
  std::map<std::uint64_t, Track> all_;
  std::uint64_t last_id_ = 0;
  std::set<std::uint64_t> changed_;
  Folders folders_;
  Folders stored_folders_;
};

}  // namespace forebay::files
