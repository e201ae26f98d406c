// Turns the next part of a file into events.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "config/config.h"
#include "formats/cutter.h"
#include "sources/files/encoding.h"
#include "sources/files/fingerprint.h"

namespace forebay::files {

// The most that one record, or a file that is one event, may take.
constexpr std::size_t kMaxRecordBytes = 16 << 20;

// How far a file has been read, and what is needed to go on from there.
struct Progress {
  Fingerprint read;
  std::int64_t lines = 0;
  // Before its first line, these two are of the file that it has replaced.
  std::string charset;  // by its byte order mark
  std::string head;
  std::uint64_t rules = 0;  // a digest of the keys that `head` was found by
  bool after_cr = false;    // so a line feed that comes next ends no line
  bool open_ended = false;  // the last event ran to the end of the file, with no line break
  bool discarding = false;  // the rest of a line that is too long
  bool after_cut = false;   // the file before this one ended in the middle of a record

  // For a file of which nothing has been read.
  void InheritHead(const Progress& earlier) {
    head = earlier.head;
    charset = earlier.charset;
  }
};

// Events for one commit.
struct Batch {
  // PullIntake stores more than 2 MiB in several commits, and the state only with the last.
  static constexpr std::size_t kFullBytes = 1900 << 10;

  std::vector<std::string> events;
  std::size_t bytes = 0;
};

class RecordReader {
 public:
  struct Request {
    std::string_view path;          // for the events
    bool ended = false;             // nothing more will be written
    bool may_be_cut_short = false;  // it ended by a rotation, and not by its writer's choice
    bool stop_waiting = false;      // for the end of the next record, if that has a whole line
    std::int64_t nuls_real_before =
        0;                         // a share may show NULs in place of bytes that are on their way
    std::int64_t end = INT64_MAX;  // it reads nothing from here on
  };
  enum class Outcome {
    kMore,
    kAtEnd,
    kLacksLineBreak,  // all is read but for an unfinished line
    kHoldsLines,      // whole lines wait for a closing quote or bracket, or for a header
    kHoldsNuls,
    kTooLong,       // it has begun to discard a record; only when tailing
    kOtherContent,  // the file is no longer the one that `progress` is about
  };

  RecordReader(const config::Source& source, std::string run_id);

  // Adds events until `batch` is full, and moves `progress` past them. After a failure neither has
  // changed. InvalidArgument, OutOfRange and DataLoss blame the content.
  Result<Outcome> Read(Content& content, const Request& request, Progress& progress, Batch& batch);

 private:
  // What one read of the file gave.
  struct Window {
    std::string_view all;   // from the last bytes that `progress` covers
    std::string_view rest;  // what has not been taken yet
    bool at_end = false;
    bool is_largest = false;
  };

  Result<Outcome> ReadWhole(Content& content, const Request& request, Progress& progress,
                            Batch& batch) const;
  Result<Outcome> ReadRecords(Content& content, const Request& request, Progress& progress,
                              Batch& batch);
  // The config has changed, so another line may be the header.
  Status FindHeadAgain(Content& content, Progress& progress);
  Result<Encoding> EncodingOf(Window& window, Progress& progress) const;
  // Nothing if it needs a larger window.
  Result<std::optional<Outcome>> Take(Window& window, const Request& request, Progress& progress,
                                      Batch& batch);
  struct Taking {
    bool ended = false;  // as in formats::Excerpt
    // After the first event, it takes none that begins so far into the text.
    std::size_t within = std::string_view::npos;
  };
  // `narrow` is what `window.rest` begins with. False if no piece has ended.
  bool TakePieces(const Encoding& encoding, std::string_view narrow, Taking taking,
                  const Request& request, Window& window, Progress& progress, Batch& batch);

  const std::string run_id_;
  const bool tails_;
  const config::Splitting keys_;
  const std::unique_ptr<formats::Cutter> cutter_;  // null if a file is one event
  const std::uint64_t rules_;
  // A CSV whose header the config does not know yet keeps that with its lines all the same.
  const bool guesses_head_;
  std::vector<formats::Piece> pieces_;
};

}  // namespace forebay::files
