// Empties an Outbox into its table, at least once. It has a stream only while rows wait. A state
// machine for one thread: nothing in it waits for the network.
#pragma once

#include "base/backoff.h"
#include "heartbeat/outbox.h"
#include "relay/delivery/attempts.h"
#include "relay/delivery/sink.h"

namespace forebay::heartbeat {

class OutboxSender {
 public:
  struct Options {
    Part part;
    // That of heartbeats, or else one whose rows wait for the data budget and for the bandwidth.
    std::int64_t priority = 0;
    Duration rest{};  // between two streams, so that rows gather
    config::Batching batching;
  };

  // `sink` takes JSON rows.
  OutboxSender(const relay::Context& context, Options options, Outbox& outbox, relay::Sink& sink,
               relay::Uplink& uplink);

  // Call it again by the instant returned, and whenever the stream changes.
  Instant Step();

 private:
  Instant Open();
  Instant Advance();
  Instant Send();
  Instant Close(const Status& cause, Duration pause_at_least = {});
  // Leaves `rows_` empty if none wait.
  Status TakeRows();
  bool is_upkeep() const { return options_.priority == relay::kHeartbeatPriority; }

  const relay::Context context_;
  const Options options_;
  Outbox& outbox_;
  relay::Sink& sink_;
  relay::Uplink& uplink_;
  Backoff backoff_;
  relay::Attempts attempts_;
  Instant open_at_;
  std::vector<std::string> rows_;
  std::unique_ptr<relay::RowStream> stream_;
  std::int64_t sent_requests_ = 0;
  std::int64_t bytes_in_flight_ = 0;
  Instant answer_by_;
};

}  // namespace forebay::heartbeat
