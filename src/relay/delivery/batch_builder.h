// Reads the lanes that the scheduler chooses into batches of rows, and decides what becomes of a
// record that cannot be a row. For one thread.
#pragma once

#include <optional>
#include <string>

#include "config/config.h"
#include "relay/delivery/event_opener.h"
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
        events_(scheduler.assignment(), reader, encoder) {}

  // The next rows.
  Request Fill(Limits limits, BatchWriter& batch);
  // The next rows, taken only from what `earlier` covered. Nothing once all of that has been taken,
  // or is being held. An empty request means to wait, as for the room for a dead letter.
  std::optional<Request> Refill(const Request& earlier, Limits limits, BatchWriter& batch);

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
  std::optional<Request> RefillPassages(const Request& earlier, Limits limits, BatchWriter& batch);
  Outcome TakeBlock(Taking taking, Place until);
  // Passes, without reading them, the events that the head has reached and that were sent ahead.
  bool PassSentAhead(Taking& taking, Place until);
  Outcome TakeEvents(Taking& taking, Place until);
  // Moves `place`, which is inside the event or just before it, as far as it gets.
  Outcome TakeEvent(Taking& taking, const storage::Event& event, Place until, Place& place);
  // True if the event needs no reading, and has been passed.
  bool PassUnread(Taking& taking, Sequence event, Reducer::Outlook outlook, Place until);
  Outcome EndEvent(Taking& taking, const storage::Event& event, const EventOpener::Opened& opened);
  Outcome TakeRow(Taking& taking, RowId row, std::size_t records);
  Status AddRow(const LaneProgress& progress, RowId row, BatchWriter& batch);
  Outcome OnBadRecord(Taking& taking, RowId row, std::size_t records, const Status& failure);
  Outcome SkipInReplay(Taking& taking, RowId row, const Status& failure);
  Outcome Hold(Taking& taking, RowId row, const Status& cause);
  Outcome ReserveForLetters(Taking& taking, RowId row);
  void AddLetter(Taking& taking, const storage::Event& event, const Head::BadRecords& bad);
  storage::DeadLetterGroup Seal(const Head& head, Letters& letters);

  const Context context_;
  const config::BadEvents bad_events_;
  Scheduler& scheduler_;
  SharedReader& reader_;
  RowEncoder& encoder_;
  Reducer* const reducer_;  // may be null
  EventOpener events_;

  // Of the batch being filled.
  bool searching_ = false;  // for a refused row, so it does not wait for a large event's turn
  std::size_t weight_ = 0;  // of the events that it has passed
};

}  // namespace forebay::relay
