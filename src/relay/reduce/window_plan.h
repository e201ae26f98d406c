// Gathers one lane's samples into windows, and decides when each is closed. For one thread.
//
// A window's row takes the place of its first sample, and has that sample's identity. So rows close
// in the order of their first samples, and a cursor that moves in order passes no sample before the
// row that has it.
#pragma once

#include <deque>
#include <map>
#include <string>
#include <unordered_map>
#include <vector>

#include "config/reducing.h"
#include "relay/reduce/window_row.h"

namespace forebay::relay {

// Says where a window ends, so that a plan which is made again gives the same rows.
struct WindowMark {
  // The log stores these numbers.
  enum class Kind : std::uint8_t {
    kAcked = 0,      // its row is in the table, so its samples need no other
    kDissolved = 1,  // the table refuses its row, so each of its samples goes alone
    kClosed = 2,     // its row may have been sent
    kBadRecord = 3,  // `last` is in no window
  };
  Kind kind = Kind::kClosed;
  std::uint64_t window = 0;  // a digest of its series and start
  RecordId last;
};

class WindowPlan {
 public:
  struct Entry {
    enum class Kind : std::uint8_t {
      kWindow,
      kAlone,     // the record is read again when its row is made
      kLeftOver,  // the same, for a record that was bad
      kNoRow,
    };
    RecordId first;
    Kind kind = Kind::kWindow;
    WindowRow row;

    // The rest is the plan's own.
    bool dissolves = false;
    bool takes_samples = false;
    std::size_t number = 0;  // of the entries before it, dropped ones too
    std::optional<RecordId> marked_last;
    Instant closes_at;
    Instant closes_by;
  };

  WindowPlan(const config::Window& rules, const std::vector<WindowMark>& marks);

  // Records must come in order. `age` is how long ago the event was received. With no room for a
  // new series, the sample goes alone, and then it returns false.
  bool Add(RecordId id, const Sample& sample, Instant now, Duration age, bool has_room_for_series);
  void AddBad(RecordId id);

  // Closes the oldest windows: those that are due by `now`, and those that have more than `spare`
  // later ones besides two for each series. All records before `unread` have been added.
  void Close(RecordId unread, Instant now, std::size_t spare);
  // Closes each window with the samples that it has so far. Any others give a further row.
  void CloseAll();
  // What must be stored before the rows that have closed since the last call are sent.
  std::vector<WindowMark> TakeMarks() { return std::exchange(new_marks_, {}); }

  // The first record whose row is not known yet, if any.
  std::optional<RecordId> first_open() const;
  Instant next_closing() const;
  // The first entry that has a row, from `id` on. Null if there is none.
  const Entry* NextRow(RecordId id) const;
  // The same, if it is of that event.
  const Entry* RowFrom(RecordId id) const;
  // The same, if the entry is of that very record.
  const Entry* RowAt(RecordId id) const;
  // Forgets the entries before `id`, which must be closed.
  void DropBefore(RecordId id);

  std::size_t closed() const { return closed_; }
  std::size_t series() const { return open_.size(); }
  static WindowMark MarkOf(const WindowRow& row, WindowMark::Kind kind);

 private:
  using OpenWindows = std::map<std::int64_t, Entry*>;  // by their start

  Entry* FindOpen(const Sample& sample);
  Entry& Open(RecordId id, const Sample& sample, Instant now, Duration age);
  const WindowMark* FindMark(const WindowRow& row, RecordId id) const;
  void Detach(Entry& entry);
  template <typename IsDue>
  void CloseWhile(const IsDue& is_due);

  const Duration every_;
  const Duration grace_;
  std::multimap<std::uint64_t, WindowMark> marks_;
  std::vector<RecordId> bad_records_;  // that were marked, in order

  std::deque<Entry> entries_;
  std::size_t closed_ = 0;                             // the first so many
  std::unordered_map<std::string, OpenWindows> open_;  // by series
  std::size_t dropped_ = 0;
  std::size_t last_found_ = 0;  // an entry's number
  std::vector<WindowMark> new_marks_;
};

}  // namespace forebay::relay
