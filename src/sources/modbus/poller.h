// Polls one source's tags on a grid of elapsed time, and stores each round as one event with one
// sync. A round is stored when all of its answers are in, or else when the next one is due. While
// the log can take nothing it does not poll, and afterwards it records the loss. A state machine
// for the thread of its bus.
#pragma once

#include <map>
#include <memory>

#include "relay/intake/port.h"
#include "relay/intake/pull_intake.h"
#include "sources/modbus/missed_polls.h"
#include "sources/modbus/options.h"
#include "sources/modbus/reporter.h"

namespace forebay::modbus {

inline constexpr relay::Counter kSkippedReadings = {
    .name = "skipped_readings",
    .help = "Readings that were not taken, because a round of polls took longer than its interval.",
    .heading = "skipped",
    .noun = "reading"};

class Poller {
 public:
  // What the source's last run remembered.
  static Result<std::string> LoadMemo(const relay::Port& port);

  // The first round begins at the first Step. See MissedPolls for `boot_id`.
  Poller(const relay::Port& port, const Options& options, std::vector<Tag> list, Bus& bus,
         std::string boot_id, std::string_view memo);

  // Call it by the instant returned, when has_news(), when the log commits, and when there is new
  // room. Step the bus afterwards.
  Instant Step();
  bool has_news() const { return scanner_.has_news(); }
  // Stages what has been read. No Step may follow.
  void Stop();

 private:
  Instant NextRound() const;
  void Collect();
  void BeginRound();
  bool MayPoll();
  void Hold(std::string why);
  void NoteSkipped(std::int64_t readings, Instant since);
  void EndRound();
  void OfferRounds();
  void RecordLoss(std::string reason);
  relay::StateChanges State() const;

  const relay::Port port_;
  const Clock& clock_;
  const Bus& bus_;
  const std::string run_id_;
  const relay::StateTopic topic_;
  relay::PullIntake intake_;
  Scanner scanner_;
  std::map<Duration, Instant> due_;  // by interval
  std::set<Duration> unpolled_;      // intervals that fell due while polling was held
  MissedPolls missed_;
  Reporter reporter_;

  std::vector<Outcome> round_;
  bool round_is_open_ = false;
  std::vector<std::vector<Outcome>> unoffered_;  // while the log syncs an earlier round
  std::string memo_of_rounds_;                   // as of the last round that has ended
  bool offered_ = false;
  bool caught_up_ = false;
};

}  // namespace forebay::modbus
