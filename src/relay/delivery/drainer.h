// Drains one source's lanes into its table, or a route's, over one stream at a time. It owns the
// only retry loop on that path. A state machine for one thread: nothing in it waits.
#pragma once

#include <deque>
#include <memory>
#include <string>

#include "base/backoff.h"
#include "config/config.h"
#include "relay/context.h"
#include "relay/delivery/attempts.h"
#include "relay/delivery/pacer.h"
#include "relay/delivery/refusal_search.h"
#include "relay/delivery/settler.h"
#include "relay/delivery/sink.h"

namespace forebay::relay {

class Drainer {
 public:
  // `source` may be a route. `stream` is one of its streams_by_partition.
  Drainer(const Context& context, const config::Source& source, SharedReader& reader,
          RowEncoder& encoder, Sink& sink, Uplink& uplink, std::int64_t stream = 0);

  // Does all that can be done now. Call it again by the instant returned, and whenever the log
  // commits events, there is new room, a pause changes, or the stream changes.
  Instant Step();

  // Sends nothing more. Keep calling Step until stopped(): all that was sent is then accounted for.
  void Stop() { stopping_ = true; }
  bool stopped() const { return stopping_ && !connection_; }

 private:
  // A stream and what is known about it.
  struct Connection {
    std::unique_ptr<RowStream> stream;
    Instant began;
    std::int64_t wire_bytes = 0;  // of all its requests
    std::deque<Request> in_flight;
    std::int64_t in_flight_bytes = 0;
    std::int64_t acked_requests = 0;
    std::int64_t acked_rows_of_next = 0;
    bool reported_slow = false;
    Instant waiting_since;      // for the next ack
    Instant close_by = kNever;  // once set, nothing more is sent
    bool finished = false;
  };

  // Opens a stream if one is wanted now, and says when to try again.
  Instant Open();
  Instant Advance(Connection& connection);
  Instant AwaitOpening(const Connection& connection);
  Instant AwaitAck(Connection& connection);
  Status TakeAcks(Connection& connection, const StreamState& state);
  void KeepPartialAck(Connection& connection);
  bool Paused() const;
  // Sends a request if it can, and says when to try again.
  Instant Send(Connection& connection);
  // With `at_once`, it does not wait for a batch to fill.
  Instant SendInTurn(Connection& connection, bool at_once);
  void ReportOn(const Connection& connection, const Request& request);
  void OnEnded(Connection& connection, const StreamState& state);
  void OnRefused(Connection& connection, const Status& cause);

  Instant Close(const Status& cause, Duration pause_at_least = {});

  const Context context_;
  const std::string source_;
  const Part part_;
  const Part refusals_part_;
  const std::string table_;
  const config::Batching batching_;
  RowEncoder& encoder_;
  Sink& sink_;

  Pacer pacer_;
  Scheduler scheduler_;
  const std::unique_ptr<Reducer> reducer_;  // may be null
  BatchBuilder builder_;
  RowFinder finder_;
  Settler settler_;
  RefusalSearch search_;
  Backoff backoff_;
  Attempts attempts_;
  std::unique_ptr<Connection> connection_;
  Instant open_at_;
  std::optional<Instant> refused_at_;  // while refusals are being reported
  bool idle_ = false;                  // the last stream ended unused, so the next waits for rows
  int internal_errors_ = 0;            // in a row

  bool stopping_ = false;
};

}  // namespace forebay::relay
