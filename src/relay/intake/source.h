#pragma once

namespace forebay::relay {

// A running source. Once it has been destroyed, all that it took in is staged in the log.
// Its methods are for any thread, and do not wait.
class Source {
 public:
  virtual ~Source() = default;
  // Call it when the log has new room, or the checkpointer has an answer.
  virtual void Wake() = 0;
  // Call it when a commit has changed one of its lanes.
  virtual void OnCommit() { Wake(); }
  // Takes no new event, but goes on releasing those it has.
  virtual void StopIntake() = 0;
};

}  // namespace forebay::relay
