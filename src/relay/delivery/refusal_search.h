// Finds the row that the sink refused without naming it, and proves that the row is at fault
// rather than the table. While it is active, only one request may be in flight.
//
//   narrowing   Resend what was in flight, request by request; split a refused request of n rows
//               into parts of sqrt(n). Only a refusal costs a new stream, so a row is found in few.
//   witness     A row was refused alone. Send later rows alone until one is acknowledged.
//   confirming  The table takes rows. Send the suspect again: a second refusal condemns it.
#pragma once

#include <deque>
#include <set>
#include <string>

#include "relay/delivery/outbox.h"

namespace forebay::relay {

class RefusalSearch {
 public:
  // With no later row to try, the suspect is sent again every `patience`.
  RefusalSearch(Outbox& outbox, const Clock& clock, Duration patience)
      : outbox_(outbox), clock_(clock), patience_(patience) {}

  bool active() const { return phase_ != Phase::kIdle; }
  // True while nothing shows that the table takes any row.
  bool table_in_doubt() const { return phase_ == Phase::kWitness && in_doubt_; }
  RowId suspect() const { return suspect_; }
  const std::string& reason() const { return reason_; }
  Instant NextRetry() const { return phase_ == Phase::kWitness ? retry_at_ : kNever; }

  // One of `in_flight` was refused. Rewind the outbox afterwards.
  void OnRefused(std::deque<Request> in_flight, std::string reason);
  void OnAcked(const Request& request);
  // Empty when there is nothing to try yet, or when the search has just ended.
  Request Next(Limits limits, RowBatch& batch);

 private:
  enum class Phase { kIdle, kNarrowing, kWitness, kConfirming };

  void OnRefusedAlone(RowId row);
  Request NextWitness(RowBatch& batch);
  Request Suspect(RowBatch& batch);

  Outbox& outbox_;
  const Clock& clock_;
  const Duration patience_;

  Phase phase_ = Phase::kIdle;
  std::string reason_;
  std::deque<Request> refused_;
  std::int64_t rows_per_try_ = 0;
  RowId suspect_;
  std::set<RowId> refused_witnesses_;
  bool in_doubt_ = false;
  bool out_of_witnesses_ = false;
  bool suspect_went_last_ = false;
  Instant retry_at_;
};

}  // namespace forebay::relay
