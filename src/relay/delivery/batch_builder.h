// Reads the lanes that the scheduler chooses into batches of rows, and decides what becomes of a
// record that cannot be a row. For one thread.
#pragma once

#include <functional>
#include <string>

#include "config/config.h"
#include "relay/delivery/reducer.h"
#include "relay/delivery/scheduler.h"
#include "relay/delivery/shared_reader.h"
#include "relay/delivery/sink.h"

namespace forebay::relay {

class BatchBuilder {
 public:
  BatchBuilder(const Context& context, config::BadEvents bad_events, Scheduler& scheduler,
               SharedReader& reader, RowEncoder& encoder, Reducer* reducer)
      : context_(context),
        bad_events_(bad_events),
        scheduler_(scheduler),
        reader_(reader),
        encoder_(encoder),
        reducer_(reducer),
        table_(encoder.table()) {}

  // The next rows.
  Request Fill(Limits limits, BatchWriter& batch);
  // The next rows, taken only from what `earlier` covered.
  Request Refill(const Request& earlier, Limits limits, BatchWriter& batch);
  // The first row at or a little after `from` that is `wanted`, alone and out of turn. Events
  // that it meets, and that have no row for this table, are passed out of turn.
  Request Single(RowId from, const std::function<bool(RowId)>& wanted, BatchWriter& batch);

  // The sink has been shown to refuse this row, so its record is bad. If it then holds its lane, it
  // is sent again after `holds_for`.
  void MarkRefused(RowId row, std::string reason, Duration holds_for);
  // True if the row stands for several records, which from now on each get a row instead.
  bool Dissolve(RowId row);
  bool stops_at_bad_events() const { return bad_events_.action == config::OnBadEvent::kStop; }

 private:
  enum class Outcome {
    kTaken,
    kLaneHeld,   // other lanes may go on
    kBatchEnds,  // it is full, or has to wait
  };
  // The bad events of one block.
  struct Letters {
    std::vector<std::pair<const storage::Event*, std::string>> events;  // with their remainders
    storage::SkipPage listing;
    SpaceManager::Reservation room;
  };

  // What the steps of taking events from one block share.
  struct Taking {
    LaneProgress& progress;
    Head& head;
    Limits limits;
    BatchWriter& batch;
    Request& request;
    Letters letters;
    storage::Outcomes outcomes;
  };

  void AddPassage(Taking& taking, Passage passage);
  Status Load(const storage::Lane& lane, Sequence after, storage::IndexEntry& entry);
  void PassBlock();
  const storage::Block& block() const { return block_->block(); }
  // Opens the event. For a dead letter that is being retried, only its missing records are rows.
  // Nothing if the event is large and has to wait for memory.
  std::optional<std::span<const Fate>> Open(const LaneProgress& progress,
                                            const storage::Event& event);
  void FinishEvent(const storage::Event& event);
  Request RefillPassages(const Request& earlier, Limits limits, BatchWriter& batch);
  Request FindSingle(RowId from, const std::function<bool(RowId)>& wanted, BatchWriter& batch);
  Outcome TakeBlock(Taking taking, Place until);
  // Passes, without reading them, the events that the head has reached and that were sent ahead.
  bool PassSentAhead(Taking& taking, Place until);
  Outcome TakeEvents(Taking& taking, Place until);
  // Moves `place`, which is inside the event or just before it, as far as it gets.
  Outcome TakeEvent(Taking& taking, const storage::Event& event, Place until, Place& place);
  // True if the event needs no reading, and has been passed.
  bool PassUnread(Taking& taking, Sequence event, Reducer::Outlook outlook, Place until);
  Outcome EndEvent(Taking& taking, const storage::Event& event, std::span<const Fate> fates);
  Outcome TakeRow(Taking& taking, RowId row, std::size_t records);
  Status AddRow(const LaneProgress& progress, RowId row, BatchWriter& batch);
  Outcome OnBadRecord(Taking& taking, RowId row, std::size_t records, const Status& failure);
  Outcome SkipInReplay(Taking& taking, RowId row, const Status& failure);
  Outcome Hold(Taking& taking, RowId row, const Status& cause);
  Outcome ReserveForLetters(Taking& taking, RowId row);
  void AddLetter(Taking& taking, const storage::Event& event, const Head::BadRecords& bad);
  Request SingleInBlock(LaneProgress& progress, RowId from,
                        const std::function<bool(RowId)>& wanted, BatchWriter& batch);
  void PassRowless(LaneProgress& progress, storage::Range range, std::span<const Fate> fates);
  storage::DeadLetterGroup Seal(const Head& head, Letters& letters);

  const Context context_;
  const config::BadEvents bad_events_;
  Scheduler& scheduler_;
  SharedReader& reader_;
  RowEncoder& encoder_;
  Reducer* const reducer_;  // may be null
  const Tables table_;

  // Of the batch being filled. Other streams use the reader between batches.
  SharedReader::OpenBlock* block_ = nullptr;
  // A search for refused rows would take an empty batch to mean that there is no row.
  bool searching_ = false;
  bool opened_is_empty_ = false;   // the event is this table's, and has no record
  bool opened_is_routed_ = false;  // this is the source's own table, and a route takes the event
  std::size_t weight_ = 0;         // of the events that it has passed
  std::vector<Fate> fates_of_retry_;
};

}  // namespace forebay::relay
