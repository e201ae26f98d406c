// Opens blocks and splits events once for all the streams that read the same lanes.
//
// What it holds only saves work, so it may drop any of it: a stream that comes later reads again.
// No stream waits for another, except for the memory of large events. Those take turns across the
// process, and a turn is long enough to be worth splitting the event for.
#pragma once

#include <functional>
#include <list>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "base/clock.h"
#include "relay/delivery/reading_memory.h"
#include "relay/delivery/sink.h"
#include "storage/log/log.h"

namespace forebay::relay {

// It and its streams are for one thread at a time.
class SharedReader {
 public:
  // It lasts until the next Load, Pass or Tidy.
  class OpenBlock {
   public:
    const storage::Block& block() const { return block_; }

   private:
    friend class SharedReader;
    struct Note {
      std::unique_ptr<SplitEvent> split;  // null unless it is being kept
      std::size_t split_bytes = 0;
      std::uint32_t weight = 0;  // 0 until the event has been split
      Tables concerned = 0;
      Tables unread = 0;  // those of them that have not finished it
      Tables inside = 0;  // those that have begun it and not finished
    };

    storage::LaneId lane_ = 0;
    std::int64_t times_revision_ = 0;
    storage::Block block_;
    std::span<const storage::Event> events_;
    std::vector<Note> notes_;  // for each of them
    Tables passed_ = 0;
    Instant used_at_;
  };

  // What a stream would rather do than wait for the memory of a large event.
  enum class Patience { kWait, kSplitForOneStep };

  struct Reading {
    SplitEvent* split = nullptr;  // null if the event does not concern the table, or must wait
    bool must_wait = false;
  };

  // The first three must outlive it. `routes` is how many the source has.
  SharedReader(storage::Log& log, const Clock& clock, ReadingMemory& memory, std::size_t routes,
               std::function<std::unique_ptr<SplitEvent>()> new_split);
  SharedReader(const SharedReader&) = delete;
  ~SharedReader();

  // As LogReader::Load.
  Result<OpenBlock*> Load(const storage::Lane& lane, storage::Sequence after,
                          storage::IndexEntry& entry);
  // `table` has no more use for the block.
  void Pass(OpenBlock& block, Tables table);

  // `event` must be one of the block's. The split lasts until the next call of anything here.
  Reading Read(OpenBlock& block, const storage::Origin& origin, const storage::Event& event,
               Tables table, Patience patience);
  // `table` has no more use for the event.
  void Finish(OpenBlock& block, const storage::Event& event, Tables table);
  // True if the lane's next event after `after` is large, and its turn has not come.
  bool MustWait(storage::LaneId lane, storage::Sequence after) const;

  // A stream with few rows would run far ahead of the others, and each would split the events
  // again. So a batch adds up the weights of its events, and past the stride it begins none whose
  // weight is still 0, because no stream has read it.
  static std::size_t WeightOf(const OpenBlock& block, const storage::Event& event);
  std::size_t stride() const;

  struct Tidied {
    Instant again_at;
    bool turn_has_come = false;  // step each stream, since one may be waiting for it
  };
  // Call it whenever the streams that were due have had a step each, and at `again_at`.
  Tidied Tidy();

  // What it holds, besides large events.
  std::size_t bytes() const { return bytes_; }
  std::int64_t blocks_opened() const { return blocks_opened_; }

 private:
  using Note = OpenBlock::Note;
  // For one large event, which is the only one in (after, sequence].
  struct Turn {
    Turn(ReadingMemory& memory, std::size_t bytes) : claim(memory, bytes) {}

    ReadingMemory::Claim claim;
    storage::LaneId lane = 0;
    storage::Sequence after = 0;
    storage::Sequence sequence = 0;
    bool announced = false;      // the streams have been told that the claim is granted
    OpenBlock* block = nullptr;  // with the note, while the event is split
    Note* note = nullptr;
    Duration took{};  // to split it
    Instant split_at;
    Instant used_at;
  };
  using Turns = std::list<Turn>;

  // A block's lane, the revision of that lane's times, and the numbers that the block covers.
  using Key = std::tuple<storage::LaneId, std::int64_t, storage::Sequence, storage::Sequence>;

  static Key KeyOf(const OpenBlock& block);
  bool HasTurn(const OpenBlock& block) const;
  void TidyBlocks(Instant now);
  static Note& NoteOf(OpenBlock& block, const storage::Event& event);
  // These return false if the event must wait.
  bool Split(OpenBlock& block, const storage::Origin& origin, const storage::Event& event,
             Patience patience);
  bool SplitInTurn(Turns::iterator turn, OpenBlock& block, const storage::Origin& origin,
                   const storage::Event& event, Patience patience);
  Turns::iterator QueueFor(OpenBlock& block, const storage::Event& event, std::size_t bytes);
  Turns::iterator TurnOf(const Note& note);
  bool IsOver(const Turn& turn, Instant now) const;
  // Frees the turn's split, and keeps its place in the queue.
  void Vacate(Turn& turn);
  void DropSplit(Note& note);
  std::list<OpenBlock>::iterator Drop(std::list<OpenBlock>::iterator block);
  // Drops the blocks that were used longest ago, but never the latest, until it is within its
  // share.
  void Shrink();

  storage::Log& log_;
  const Clock& clock_;
  ReadingMemory& memory_;
  const Tables all_tables_;
  const std::function<std::unique_ptr<SplitEvent>()> new_split_;

  Turns turns_;
  std::list<OpenBlock> blocks_;  // the one that was used last comes first
  std::map<Key, std::list<OpenBlock>::iterator> index_;
  std::size_t bytes_ = 0;              // of the blocks, and of their splits that have no turn
  std::unique_ptr<SplitEvent> spare_;  // a small one, whose memory the next event reuses
  Instant used_at_;
  std::int64_t blocks_opened_ = 0;
};

}  // namespace forebay::relay
