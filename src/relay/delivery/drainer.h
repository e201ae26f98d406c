// Drains one source's lanes into its table, or a route's, over one stream at a time. It owns the
// only retry loop on that path. A state machine for one thread: nothing in it waits.
#pragma once

#include <deque>
#include <memory>
#include <string>

#include "base/backoff.h"
#include "config/config.h"
#include "relay/context.h"
#include "relay/delivery/refusal_search.h"
#include "relay/delivery/settler.h"
#include "relay/delivery/sink.h"
#include "relay/delivery/throttle.h"

namespace forebay::relay {

class Drainer {
 public:
  // `source` may be a route. `throttle` is null for no limit. `stream` is one of the source's
  // `streams`.
  Drainer(const Context& context, const config::Source& source, RowEncoder& encoder, Sink& sink,
          Throttle* throttle = nullptr, std::int64_t stream = 0);

  // Does all that can be done now. Call it again by the instant returned, and whenever the log
  // commits, there is new room, or the stream changes.
  Instant Step();

  // Sends nothing more. Keep calling Step until stopped(): all that was sent is then accounted for.
  void Stop() { stopping_ = true; }
  bool stopped() const { return stopping_ && !connection_; }

 private:
  // A stream and what is known about it.
  struct Connection {
    std::unique_ptr<RowStream> stream;
    Instant began;
    std::deque<Request> in_flight;
    std::int64_t in_flight_bytes = 0;
    std::int64_t acked_requests = 0;
    Instant waiting_since;      // for the next ack
    Instant close_by = kNever;  // once set, nothing more is sent
    bool finished = false;
  };

  void Open();
  Instant Advance(Connection& connection);
  Status TakeAcks(Connection& connection, std::int64_t acked_requests);
  // Sends a request if it can, and says when to try again.
  Instant Send(Connection& connection);
  void ReportOn(const Connection& connection, const Request& request);
  void OnEnded(Connection& connection, const StreamState& state);
  void OnRefused(Connection& connection, const Status& cause);
  Duration TimeToCross(const Request& request) const;
  Instant Close(const Status& cause, Duration pause_at_least = {});

  const Context context_;
  const std::string destination_;
  const Part part_;
  const Part refusals_part_;
  const std::string table_;
  const config::Batching batching_;
  RowEncoder& encoder_;
  Sink& sink_;
  Throttle* const throttle_;

  Scheduler scheduler_;
  BatchBuilder builder_;
  Settler settler_;
  RefusalSearch search_;
  Backoff backoff_;
  std::unique_ptr<Connection> connection_;
  Instant open_at_;
  std::optional<Instant> refused_at_;  // while refusals are being reported
  std::int64_t batch_bytes_;
  int internal_errors_ = 0;  // in a row

  bool stopping_ = false;
};

}  // namespace forebay::relay
