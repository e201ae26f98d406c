#include "relay/delivery/refusal_search.h"

#include <algorithm>
#include <cmath>

namespace forebay::relay {
namespace {

// So few rows are quicker to try one by one than to split again.
constexpr std::int64_t kFewRows = 32;
constexpr Duration kRefusalHoldsFor = 1min;
constexpr std::size_t kMaxRefusedProbes = 1000;
// A table that refuses this many other rows, and accepts none, is at fault itself.
constexpr std::size_t kRefusalsThatBlameTheTable = 8;

}  // namespace

void RefusalSearch::OnRefused(std::deque<Request> in_flight, std::string reason) {
  FOREBAY_CHECK(!in_flight.empty());
  const Request& first = in_flight.front();
  if (phase_ == Phase::kProbing) {
    if (first.last_row != candidate_) refused_probes_.insert(first.last_row);
    in_doubt_ = in_doubt_ || refused_probes_.size() > 1;
    return;
  }
  reason_ = std::move(reason);
  if (phase_ == Phase::kConfirming) {
    builder_.MarkRefused(candidate_, reason_, kRefusalHoldsFor);
    phase_ = Phase::kIdle;
  } else if (in_flight.size() == 1 && first.rows == 1) {
    OnRefusedAlone(first.last_row);
  } else {
    phase_ = Phase::kNarrowing;
    rows_per_try_ = std::numeric_limits<std::int64_t>::max();
    if (in_flight.size() == 1) {
      rows_per_try_ = first.rows <= kFewRows ? 1 : std::llround(std::sqrt(first.rows));
    }
    // Only their ranges are needed. Their dead letters will be found again, and need the room.
    for (Request& request : in_flight) {
      request.room_for_dead_letters.clear();
      for (Passage& passage : request.passages) passage.dead_letters.reset();
    }
    refused_ = std::move(in_flight);
  }
}

void RefusalSearch::OnRefusedAlone(RowId row) {
  candidate_ = row;
  if (builder_.stops_at_bad_events()) {
    // Halting loses nothing, so the row need not be confirmed as bad. Confirming it would also send
    // rows past the halt.
    builder_.MarkRefused(row, reason_, retry_pause_);
    phase_ = Phase::kIdle;
    return;
  }
  // A window's own samples show whether the table takes any row, and a later window may be far off.
  if (builder_.Dissolve(row)) {
    phase_ = Phase::kIdle;
    return;
  }
  phase_ = Phase::kProbing;
  refused_probes_.clear();
  in_doubt_ = false;
  retry_at_ = clock_.Now() + retry_pause_;
}

void RefusalSearch::OnAcked(const Request& request) {
  if (!request.out_of_turn) return;
  phase_ = request.last_row == candidate_ ? Phase::kIdle : Phase::kConfirming;
}

Request RefusalSearch::Next(Limits limits, BatchWriter& batch) {
  if (phase_ == Phase::kProbing) return NextProbe(batch);
  if (phase_ == Phase::kConfirming) return CandidateAlone(batch);
  limits.rows = std::min(limits.rows, rows_per_try_);
  for (; !refused_.empty(); refused_.pop_front()) {
    // Ending the search over a wait would send the whole refused request again, and again.
    if (std::optional<Request> request = builder_.Refill(refused_.front(), limits, batch))
      return *std::move(request);
  }
  phase_ = Phase::kIdle;
  return {};
}

Request RefusalSearch::CandidateAlone(BatchWriter& batch) {
  Request request =
      finder_.Find(candidate_, [this](RowId row) { return row == candidate_; }, batch);
  if (request.empty()) phase_ = Phase::kIdle;
  return request;
}

Request RefusalSearch::NextProbe(BatchWriter& batch) {
  // On a slow link the candidate may always be due again, so the probes get every other turn.
  if (clock_.Now() >= retry_at_ && !std::exchange(candidate_went_last_, true)) {
    retry_at_ = clock_.Now() + retry_pause_;
    // The table may have been fixed since these were refused. Forgetting them also bounds the list.
    if (std::exchange(out_of_probes_, false) || refused_probes_.size() > kMaxRefusedProbes) {
      refused_probes_.clear();
    }
    return CandidateAlone(batch);
  }
  candidate_went_last_ = false;
  // A row that was sent ahead of a backlog may have no later one, and the backlog must not wait.
  const LaneProgress* lane = scheduler_.Find(candidate_.lane);
  const bool ahead =
      lane != nullptr && lane->fresh && candidate_.sequence > lane->fresh->settled.through;
  const auto untried = [this, ahead](RowId row) {
    const bool later = row.lane != candidate_.lane || row > candidate_;
    return (later || (ahead && row != candidate_)) && !refused_probes_.contains(row);
  };
  // Lanes take turns. Bad rows come in runs, so each round looks twice as far ahead.
  const auto backlogs = scheduler_.Backlogs();
  const std::size_t tries = refused_probes_.size();
  for (std::size_t i = 0; i < backlogs.size(); ++i) {
    const auto& [first, last] = backlogs[(tries + i) % backlogs.size()];
    const Sequence stride = (Sequence{1} << (tries / backlogs.size() % 24)) - 1;
    const Sequence ahead = first.sequence + std::min(stride, last - first.sequence);
    for (const RowId from :
         {RowId{first.lane, ahead, first.record + stride}, RowId{first.lane, last}, first}) {
      Request request = finder_.Find(from, untried, batch);
      if (!request.empty()) return request;
    }
  }
  // Waiting would stop the source for good, whereas a dead letter can be retried. But the rows
  // of a table that is at fault stay in the log.
  if (log_is_full_() && refused_probes_.size() < kRefusalsThatBlameTheTable) {
    phase_ = Phase::kConfirming;
    return CandidateAlone(batch);
  }
  in_doubt_ = out_of_probes_ = true;
  return {};
}

}  // namespace forebay::relay
