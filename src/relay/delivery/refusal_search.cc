#include "relay/delivery/refusal_search.h"

#include <algorithm>
#include <cmath>

namespace forebay::relay {
namespace {

// So few rows are quicker to try one by one than to split again.
constexpr std::int64_t kFewRows = 32;
// A proof goes stale: the table may be mended while a flood holds the lane.
constexpr Duration kProofLasts = 1min;

}  // namespace

void RefusalSearch::OnRefused(std::deque<Request> in_flight, std::string reason) {
  FOREBAY_CHECK(!in_flight.empty());
  const Request& first = in_flight.front();
  if (phase_ == Phase::kWitness) {
    if (first.last_row != suspect_) refused_witnesses_.insert(first.last_row);
    in_doubt_ = in_doubt_ || refused_witnesses_.size() > 1;
    return;
  }
  reason_ = std::move(reason);
  if (phase_ == Phase::kConfirming) {
    outbox_.Condemn(suspect_, reason_, kProofLasts);
    phase_ = Phase::kIdle;
  } else if (in_flight.size() == 1 && first.rows == 1) {
    OnRefusedAlone(first.last_row);
  } else {
    phase_ = Phase::kNarrowing;
    rows_per_try_ = std::numeric_limits<std::int64_t>::max();
    if (in_flight.size() == 1) {
      rows_per_try_ = first.rows <= kFewRows ? 1 : std::llround(std::sqrt(first.rows));
    }
    refused_ = std::move(in_flight);
  }
}

void RefusalSearch::OnRefusedAlone(RowId row) {
  suspect_ = row;
  if (outbox_.stops_at_bad_events()) {
    // Halting gives nothing up, so it needs no proof; and a witness would pass the halt.
    outbox_.Condemn(row, reason_, patience_);
    phase_ = Phase::kIdle;
    return;
  }
  phase_ = Phase::kWitness;
  refused_witnesses_.clear();
  in_doubt_ = false;
  retry_at_ = clock_.Now() + patience_;
}

void RefusalSearch::OnAcked(const Request& request) {
  if (!request.out_of_turn) return;
  phase_ = request.last_row == suspect_ ? Phase::kIdle : Phase::kConfirming;
}

Request RefusalSearch::Next(Limits limits, RowBatch& batch) {
  if (phase_ == Phase::kWitness) return NextWitness(batch);
  if (phase_ == Phase::kConfirming) return Suspect(batch);
  limits.rows = std::min(limits.rows, rows_per_try_);
  for (; !refused_.empty(); refused_.pop_front()) {
    Request request = outbox_.Refill(refused_.front(), limits, batch);
    if (!request.empty()) return request;
  }
  phase_ = Phase::kIdle;
  return {};
}

Request RefusalSearch::Suspect(RowBatch& batch) {
  Request request = outbox_.Single(suspect_, [this](RowId row) { return row == suspect_; }, batch);
  if (request.empty()) phase_ = Phase::kIdle;
  return request;
}

Request RefusalSearch::NextWitness(RowBatch& batch) {
  // On a slow link the suspect's turn may always be due, so the witnesses get every other one.
  if (clock_.Now() >= retry_at_ && !std::exchange(suspect_went_last_, true)) {
    retry_at_ = clock_.Now() + patience_;
    // The table may have been mended since these were refused. Forgetting them also bounds the
    // list.
    if (std::exchange(out_of_witnesses_, false) || refused_witnesses_.size() > 1000) {
      refused_witnesses_.clear();
    }
    return Suspect(batch);
  }
  suspect_went_last_ = false;
  const auto untried = [this](RowId row) {
    const bool later = row.lane != suspect_.lane || row.sequence > suspect_.sequence;
    return later && !refused_witnesses_.contains(row);
  };
  // Lanes take turns. Bad rows come in runs, so each round looks twice as far ahead.
  const auto backlogs = outbox_.Backlogs();
  const std::size_t tries = refused_witnesses_.size();
  for (std::size_t i = 0; i < backlogs.size(); ++i) {
    const auto& [first, last] = backlogs[(tries + i) % backlogs.size()];
    const Sequence stride = (Sequence{1} << (tries / backlogs.size() % 24)) - 1;
    const Sequence ahead = first.sequence + std::min(stride, last - first.sequence);
    for (const Sequence from : {ahead, last, first.sequence}) {
      Request request = outbox_.Single({first.lane, from}, untried, batch);
      if (!request.empty()) return request;
    }
  }
  in_doubt_ = out_of_witnesses_ = true;
  return {};
}

}  // namespace forebay::relay
