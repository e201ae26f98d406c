// Decides when one stream may send, and how much at once: by max_batch_delay_ms, the target's
// bandwidth and data budget, priorities, and how the link has behaved. For one thread.
#pragma once

#include "relay/delivery/ack_window.h"
#include "relay/delivery/request.h"
#include "relay/delivery/uplink.h"

namespace forebay::relay {

class Pacer {
 public:
  // `source` may be a route, and `stream` is one of its streams.
  Pacer(const Context& context, const config::Source& source, Uplink& uplink, std::int64_t stream);

  // False, and reported, while the data budget holds this source.
  bool BudgetAllows();
  bool HasRoomInFlight(std::int64_t in_flight_bytes) const;
  // Rows are waiting only because the link is full of earlier ones.
  void OnLinkFull();
  // Now if a request may be made, and then OnSent must follow. Otherwise, when to ask again.
  // With `at_once`, it does not wait for a batch to fill. `received_bytes` is the scheduler's.
  Instant Turn(std::int64_t unsent_events, std::int64_t received_bytes, bool at_once);
  Limits limits() const;
  // `request` may be empty.
  void OnSent(const Request& request, std::int64_t unsent_events);

  void OnAcked(const Request& request, std::int64_t in_flight_bytes);
  // The link is too poor for batches of this size.
  void ShrinkBatches();
  void OnStreamFailed();

  // The extra time that the ack of this request may need.
  Duration TimeToCross(const Request& request) const;
  // About how many events the link takes in a moment.
  std::int64_t events_in_a_moment() const {
    return std::max<std::int64_t>(16, 2 * events_in_a_batch_);
  }

 private:
  // True if waiting for more rows would gain nothing, or would cost events.
  bool BatchIsDue(std::int64_t unsent_events) const;
  void ReportPriority(bool outranked);

  const Context context_;
  const std::string source_;
  const std::string destination_;
  const Part budget_part_;
  const Part priority_part_;
  const std::int64_t priority_;
  const bool compresses_;
  const bool reduces_;  // so the events that wait say nothing of how many rows do
  const config::Batching batching_;
  Uplink& uplink_;

  AckWindow window_;
  std::int64_t batch_bytes_;
  double expansion_;                    // a batch's size, for each byte that it takes on the wire
  std::int64_t events_in_a_batch_ = 0;  // of the last one that was full
  Instant send_by_;                     // of the rows that wait for a batch to fill
  std::int64_t received_bytes_ = 0;
  std::int64_t received_when_all_was_sent_ = 0;
  Instant all_was_sent_at_;
  Instant last_progress_;
  std::optional<Instant> outranked_since_;
  bool held_by_budget_ = false;
  bool busy_ = false;
};

}  // namespace forebay::relay
