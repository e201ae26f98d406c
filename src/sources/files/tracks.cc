#include "sources/files/tracks.h"

#include <array>

#include "base/bytes.h"
#include "base/crypto.h"

namespace forebay::files {
namespace {

// The name of the memo that holds Tracks::Folders. Each other memo is named by a track's id.
constexpr std::uint64_t kFoldersMemo = 0;

// In the order stored. More are only ever added at the end.
template <typename AnyTrack>
auto FieldsOf(AnyTrack& track) {
  auto& progress = track.progress;
  return std::tie(track.origin, track.place.path, track.stamp.inode, track.stamp.born_ns,
                  track.stamp.size, track.stamp.modified_ns, track.stamp.changed_ns, track.opening,
                  progress.read.length, progress.read.start_digest, progress.read.end_digest,
                  progress.read.checksum, progress.lines, progress.charset, progress.head,
                  progress.rules, progress.after_cr, progress.open_ended, progress.discarding,
                  track.zipped, track.passed, track.finished, track.is_copy,
                  track.follows_lost_file, track.unread_end.offset, track.unread_end.length,
                  track.unread_end.digest, track.unread_end.mid_line, progress.after_cut);
}

void PutField(const std::string& text, std::string& out) { PutText(text, out); }
void PutField(std::uint64_t number, std::string& out) { PutNumber(number, out); }

void TakeField(ByteReader& reader, std::string& text) { text = reader.Text(); }
template <typename Number>
void TakeField(ByteReader& reader, Number& number) {
  number = static_cast<Number>(reader.Number());
}

}  // namespace

bool Track::ends_mid_record() const {
  if (held_since || progress.discarding) return true;
  const bool is_unread = passed || unread_end.offset + unread_end.length > progress.read.length;
  return is_unread && !zipped ? unread_end.mid_line : progress.open_ended;
}

void Track::NoteUnreadEnd(Content& now) {
  const std::int64_t read = zipped || passed ? 0 : progress.read.length;
  unread_end = UnreadEnd::Of(now.file(), read, stamp.size).value_or(UnreadEnd());
}

Result<bool> Track::FindsUnreadEndIn(Content& now) const {
  if (!has_unread()) return true;
  if (!zipped) {
    if (unread_end.offset + unread_end.length <= progress.read.length) return true;
    return unread_end.IsIn(now);
  }
  // A rotation may be unzipped, or zipped in another way.
  return rotated() || !now.zipped() ? true : unread_end.IsIn(now.file());
}

std::string Encode(const Track& track) {
  std::string out;
  std::apply([&](const auto&... field) { (PutField(field, out), ...); }, FieldsOf(track));
  return out;
}

Result<Track> DecodeTrack(std::string_view stored) {
  Track track;
  ByteReader reader(stored);
  std::apply([&](auto&... field) { (TakeField(reader, field), ...); }, FieldsOf(track));
  if (!reader.ok() || track.progress.read.length < 0 || track.unread_end.offset < 0 ||
      track.unread_end.length < 0)
    return Fail(Code::kDataLoss, "the stored position of a file is damaged");
  return track;
}

Result<Tracks> Tracks::Load(const relay::SourceState& state, const std::string& paths) {
  Tracks tracks(state.Open("files"), Digest(paths));
  RETURN_IF_ERROR(tracks.topic_.ForEach([&](const storage::Memo& memo) {
    tracks.last_id_ = std::max(tracks.last_id_, memo.name);
    if (memo.name == kFoldersMemo) {
      ByteReader reader(memo.value);
      if (reader.Number() != tracks.paths_) return;
      tracks.folders_.surveyed = reader.Number() != 0;
      for (std::size_t left = reader.Count(); left > 0; --left)
        tracks.folders_.mounts.emplace(reader.Text());
    } else if (Result<Track> track = DecodeTrack(memo.value); track.ok()) {
      track->id = memo.name;
      track->stored = true;
      tracks.all_.emplace(memo.name, *std::move(track));
    } else {
      tracks.changed_.insert(memo.name);  // its file is read again, which loses nothing
    }
  }));
  tracks.stored_folders_ = tracks.folders_;
  return tracks;
}

Track& Tracks::Add(Track track) {
  track.id = ++last_id_;
  Touch(track);
  return all_.emplace(last_id_, std::move(track)).first->second;
}

void Tracks::Erase(std::uint64_t id) {
  if (all_.at(id).stored) {
    changed_.insert(id);
  } else {
    changed_.erase(id);
  }
  all_.erase(id);
}

relay::StateChanges Tracks::TakeChanges() {
  relay::StateChanges changes;
  for (const std::uint64_t id : std::exchange(changed_, {})) {
    const auto found = all_.find(id);
    if (found != all_.end()) found->second.stored = true;
    changes.push_back(found == all_.end() ? topic_.Delete(id)
                                          : topic_.Put({id, Encode(found->second)}));
  }
  if (std::exchange(stored_folders_, folders_) != folders_) {
    std::string value;
    PutNumber(paths_, value);
    PutNumber(folders_.surveyed ? 1 : 0, value);
    PutNumber(folders_.mounts.size(), value);
    for (const std::string& mount : folders_.mounts) PutText(mount, value);
    changes.push_back(topic_.Put({kFoldersMemo, std::move(value)}));
  }
  return changes;
}

}  // namespace forebay::files
