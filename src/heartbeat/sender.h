// Sends heartbeats over a stream of their own, whatever the sources' tables and pauses do. A state
// machine for one thread: nothing in it waits for the network.
#pragma once

#include "base/backoff.h"
#include "heartbeat/rows.h"
#include "relay/delivery/attempts.h"
#include "relay/delivery/catalog.h"
#include "relay/delivery/sink.h"
#include "relay/delivery/uplink.h"

namespace forebay::heartbeat {

inline const Part kHeartbeatsPart = {Part::Stage::kZerobus, "", "heartbeats",
                                     Part::Kind::kHeartbeats};

class Sender {
 public:
  // `sink` takes JSON rows. `report` gives the relay's status at that moment.
  Sender(const relay::Context& context, const config::Gateway& gateway, relay::Sink& sink,
         relay::Catalog& catalog, relay::Uplink& uplink, std::function<admin::Report()> report);
  // Reads what an earlier run could not send.
  Status Load() { return unsent_.Load(); }

  // Call it again by the instant returned, and whenever the stream or the catalog changes.
  Instant Step();
  // Brings the next heartbeat forward, to a few seconds from now.
  void BeatSoon();
  // Makes a last heartbeat, which says that the relay has stopped. Keep calling Step until settled.
  void Stop();
  // True if all is sent, or if the last attempt failed.
  bool settled() const { return unsent_.beats().empty() || (failing_ && !stream_); }

 private:
  bool IsHeldByBudget();
  // False while it waits to learn which columns the table has.
  bool KnowsColumns();
  void MakeBeat(const admin::Report& report);
  Instant Advance();
  void SendNext();
  Instant Close(const Status& cause, Duration pause_at_least = {});

  const relay::Context context_;
  const config::Gateway gateway_;
  relay::Sink& sink_;
  relay::Catalog& catalog_;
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
  bool may_attempt_ = false;  // the budget has allowed the attempt that is about to begin
  std::vector<std::string> lacked_columns_;
  Instant look_at_columns_at_;
  bool is_looking_ = true;  // a catalog looks when it is made
  bool failing_ = false;
  std::unique_ptr<relay::RowStream> stream_;
  std::int64_t lost_bytes_ = 0;  // of the request that has had no ack
  Instant answer_by_;
  std::int64_t sent_requests_ = 0;
  std::vector<std::uint64_t> beats_in_flight_;  // of one request
  std::vector<std::uint64_t> details_in_flight_;
};

}  // namespace forebay::heartbeat
