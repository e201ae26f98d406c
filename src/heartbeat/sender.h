// Sends heartbeats over a stream of their own, whatever the sources' tables, pauses and data budget
// do. A state machine for one thread: nothing in it waits for the network.
#pragma once

#include "base/backoff.h"
#include "heartbeat/rows.h"
#include "relay/delivery/attempts.h"
#include "relay/delivery/sink.h"
#include "relay/delivery/uplink.h"

namespace forebay::heartbeat {

inline const Part kHeartbeatsPart = {Part::Stage::kZerobus, "", "heartbeats",
                                     Part::Kind::kHeartbeats};

class Sender {
 public:
  // `sink` takes JSON rows. `report` gives the relay's status at that moment.
  Sender(const relay::Context& context, const config::Gateway& gateway, relay::Sink& sink,
         relay::Uplink& uplink, std::function<admin::Report()> report);
  // Reads what an earlier run could not send.
  Status Load() { return unsent_.Load(); }

  // Call it again by the instant returned, and whenever the stream changes.
  Instant Step();
  // Makes a last heartbeat, which says that the relay has stopped. Keep calling Step until settled.
  void Stop();
  // True if all is sent, or if the last attempt failed.
  bool settled() const { return unsent_.beats().empty() || (failing_ && !stream_); }

 private:
  bool IsHeldByBudget();
  void MakeBeat(const admin::Report& report);
  Instant Advance();
  void SendNext();
  Instant Close(const Status& cause, Duration pause_at_least = {});

  const relay::Context context_;
  const config::Gateway gateway_;
  relay::Sink& sink_;
  relay::Uplink& uplink_;
  const std::function<admin::Report()> report_;
  RowMaker maker_;
  Unsent unsent_;
  Rows newest_;
  std::uint64_t newest_id_ = 0;
  Instant beat_at_;

  Backoff backoff_;
  relay::Attempts attempts_;
  Instant open_at_;
  Instant overspent_beat_at_;  // while the budget allows only one a day
  bool failing_ = false;
  std::unique_ptr<relay::RowStream> stream_;
  std::int64_t lost_bytes_ = 0;  // of the request that has had no ack
  Instant answer_by_;
  std::int64_t sent_requests_ = 0;
  std::vector<std::uint64_t> beats_in_flight_;  // of one request
  std::vector<std::uint64_t> details_in_flight_;
};

}  // namespace forebay::heartbeat
