// The sink refuses a whole request without naming the bad row. This finds the row, and shows that
// the row is at fault rather than the table. While it is active, only one request may be in flight.
//
// 1. Narrowing: it resends what was in flight, request by request, and splits a refused request of
//    n rows into parts of sqrt(n). Only a refusal costs a new stream, so few are needed.
// 2. Probing: one row, the candidate, has been refused alone. It sends later rows alone until the
//    table accepts one. If none is left and the log is full, none can come, so it goes on to
//    confirm.
// 3. Confirming: it sends the candidate again. If that is refused again, the row is bad.
#pragma once

#include <deque>
#include <functional>
#include <set>
#include <string>

#include "relay/delivery/batch_builder.h"
#include "relay/delivery/row_finder.h"

namespace forebay::relay {

class RefusalSearch {
 public:
  // With no later row to try, the candidate is sent again every `retry_pause`.
  RefusalSearch(Scheduler& scheduler, BatchBuilder& builder, RowFinder& finder, const Clock& clock,
                Duration retry_pause, std::function<bool()> log_is_full)
      : scheduler_(scheduler),
        builder_(builder),
        finder_(finder),
        clock_(clock),
        retry_pause_(retry_pause),
        log_is_full_(std::move(log_is_full)) {}

  bool active() const { return phase_ != Phase::kIdle; }
  // True while nothing shows that the table accepts any row.
  bool table_in_doubt() const { return phase_ == Phase::kProbing && in_doubt_; }
  RowId candidate() const { return candidate_; }
  const std::string& reason() const { return reason_; }
  Instant NextRetry() const { return phase_ == Phase::kProbing ? retry_at_ : kNever; }

  // One of `in_flight` was refused. Rewind the scheduler afterwards.
  void OnRefused(std::deque<Request> in_flight, std::string reason);
  void OnAcked(const Request& request);
  // Empty when there is nothing to try yet, or when the search has just ended.
  Request Next(Limits limits, BatchWriter& batch);

 private:
  enum class Phase { kIdle, kNarrowing, kProbing, kConfirming };

  void OnRefusedAlone(RowId row);
  Request NextProbe(BatchWriter& batch);
  Request CandidateAlone(BatchWriter& batch);

  Scheduler& scheduler_;
  BatchBuilder& builder_;
  RowFinder& finder_;
  const Clock& clock_;
  const Duration retry_pause_;
  const std::function<bool()> log_is_full_;

  Phase phase_ = Phase::kIdle;
  std::string reason_;
  std::deque<Request> refused_;
  std::int64_t rows_per_try_ = 0;
  RowId candidate_;
  std::set<RowId> refused_probes_;
  bool in_doubt_ = false;
  bool out_of_probes_ = false;
  bool candidate_went_last_ = false;
  Instant retry_at_;
};

}  // namespace forebay::relay
