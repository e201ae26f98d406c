// Reads a source's files into the log: it decides when to look, what to read next, and what to
// report. A state machine for one thread.
#pragma once

#include <atomic>
#include <deque>
#include <string>
#include <vector>

#include "relay/intake/port.h"
#include "relay/intake/pull_intake.h"
#include "sources/files/matcher.h"

namespace forebay::files {

constexpr relay::Counter kRewrittenFiles = {
    "rewritten_files",
    "Files that were read again from their start, since their content was replaced.", "rewritten",
    "file"};

class Follower {
 public:
  // A file is kept open, and a rotated one may still be written to, until it has been quiet so
  // long.
  static constexpr Duration kLinger = 60s;
  static constexpr std::size_t kMostOpenFiles = 64;

  // `files` must outlive it.
  Follower(const relay::Port& port, const config::Source& source, FileSystem& files, Tracks tracks,
           std::string run_id);

  // Call it by the instant returned, when the log commits, and when there is new room.
  Instant Step();
  // For any thread. From now on the file system may fail for no fault of its own, so nothing more
  // is concluded, stored or reported.
  void Stop() { stopped_ = true; }

 private:
  using Outcome = RecordReader::Outcome;

  void Look();
  // Sets what depends on the passing of time. True if the track is to be read now.
  bool IsDue(Track& track);
  void Queue(const std::set<std::string>& undecided);
  void FindPredecessors(const std::vector<Track*>& due);
  void NoteLosses(const std::vector<std::string>& reasons);

  bool MayOffer() const;
  void ReadAndOffer();
  enum class Turn {
    kHasMore,
    kDone,   // for now
    kMoved,  // it has been rotated since the last look, and newer files must wait for the next
  };
  Turn Read(Track& track, Batch& batch);
  Result<Outcome> ReadOpened(Track& track, Batch& batch);
  void NoteOutcome(Track& track, Outcome outcome);
  bool HasEnded(const Track& track) const;
  void Offer(const Batch& batch);

  void Report();

  const relay::Port port_;
  const Options options_;
  const Rotating<std::vector<std::filesystem::path>> private_paths_;
  FileSystem& files_;
  relay::PullIntake intake_;
  Tracks tracks_;
  Matcher matcher_;
  RecordReader reader_;

  std::atomic<bool> stopped_ = false;
  Instant now_;
  Instant next_look_;
  // The tracks to read, by origin. Each origin has its turn, and its oldest file goes first.
  std::deque<std::deque<std::uint64_t>> queue_;
  // For each of those that is still unread, the rotation that was written just before it.
  std::map<std::uint64_t, std::uint64_t> predecessors_;
  std::size_t open_files_ = 0;
  bool has_waiting_files_ = false;
  int unsettled_offers_ = 0;
  bool has_files_to_remove_ = false;
  bool needs_sync_ = false;

  std::vector<std::string> losses_;  // not offered yet
  std::int64_t further_losses_ = 0;
  Status folder_trouble_;
  bool has_news_ = false;  // for Report
  bool has_named_links_ = false;
};

}  // namespace forebay::files
