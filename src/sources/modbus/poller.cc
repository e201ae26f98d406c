#include "sources/modbus/poller.h"

#include <algorithm>

#include "sources/modbus/event.h"
#include "sources/tags/tag_rows.h"

namespace forebay::modbus {
namespace {

constexpr const char* kPollsTopic = "polls";
// Polling goes on through a slow sync, for so many rounds.
constexpr std::size_t kMostUnofferedRounds = 32;

std::map<Duration, Instant> AllDueAt(const std::vector<Tag>& list, Instant now) {
  FOREBAY_CHECK(!list.empty());
  std::map<Duration, Instant> due;
  for (const Tag& tag : list) due[tag.interval] = now;
  return due;
}

}  // namespace

Result<std::string> Poller::LoadMemo(const relay::Port& port) {
  std::string value;
  RETURN_IF_ERROR(port.state().Open(kPollsTopic).ForEach([&](storage::Memo memo) {
    value = std::move(memo.value);
  }));
  return value;
}

Poller::Poller(const relay::Port& port, const Options& options, std::vector<Tag> list, Bus& bus,
               std::string boot_id, std::string_view memo)
    : port_(port),
      clock_(port.clock()),
      bus_(bus),
      run_id_(tags::NewRunId()),
      topic_(port.state().Open(kPollsTopic)),
      intake_(port.OpenPullIntake()),
      scanner_(WithIntervals(std::move(list), options.interval), options.limits, options.pacing,
               bus),
      due_(AllDueAt(scanner_.tags(), clock_.Now())),
      missed_(clock_, due_.begin()->first, std::move(boot_id), memo),
      reporter_(port, scanner_.tags(), options.endpoint.Name()),
      memo_of_rounds_(memo) {}

Instant Poller::Step() {
  Collect();
  const bool is_due = clock_.Now() >= NextRound();
  if (is_due || (round_is_open_ && scanner_.round_is_over())) EndRound();
  if (!intake_.settled()) intake_.Step();
  if (intake_.settled() && offered_ && !std::exchange(caught_up_, true)) port_.ReportCaughtUp();
  if (intake_.settled()) OfferRounds();
  if (is_due) BeginRound();
  return std::min(NextRound(), intake_.Step());
}

void Poller::Stop() {
  Collect();
  EndRound();
  OfferRounds();
  if (auto loss = missed_.TakeSkipped(/*last=*/true)) RecordLoss(*std::move(loss));
  // If the log has no room, the state stays behind too, and the next start records the loss.
  intake_.Step();
}

Instant Poller::NextRound() const {
  Instant next = kNever;
  for (const auto& [interval, due] : due_) next = std::min(next, due);
  return next;
}

void Poller::Collect() {
  for (Outcome& outcome : scanner_.Collect()) {
    reporter_.Note(outcome);
    // When a request fails, its bad rows stand for all the time that it took.
    if (outcome.skipped_polls > 0 && outcome.fault == Fault::kNone)
      NoteSkipped(outcome.skipped_polls * std::ssize(outcome.tags), outcome.asked_at);
    round_.push_back(std::move(outcome));
  }
}

void Poller::NoteSkipped(std::int64_t readings, Instant since) {
  port_.Count(kSkippedReadings, readings);
  missed_.OnSkipped(since);
}

void Poller::BeginRound() {
  const Instant now = clock_.Now();
  for (auto& [interval, due] : due_) {
    if (due > now) continue;
    unpolled_.insert(interval);
    due += interval * ((now - due) / interval + 1);
  }
  if (!MayPoll()) return;
  const auto& [shortest, next_tick] = *due_.begin();
  if (auto loss = missed_.OnRound(next_tick - shortest)) RecordLoss(*std::move(loss));
  if (auto loss = missed_.TakeSkipped(/*last=*/false)) RecordLoss(*std::move(loss));
  const Skipped skipped = scanner_.BeginRound(std::exchange(unpolled_, {}), now);
  if (skipped.readings > 0) NoteSkipped(skipped.readings, skipped.since);
  round_is_open_ = true;
}

bool Poller::MayPoll() {
  const relay::Vacancy vacancy = port_.vacancy();
  if (vacancy == relay::Vacancy::kPaused) {
    // An operator's pause is reported by itself.
    Hold("an operator had paused the source");
  } else if (vacancy == relay::Vacancy::kNone ||
             intake_.obstacle().code() == Code::kResourceExhausted) {
    Hold("the log was full");
    reporter_.ReportHeld(Fail(Code::kResourceExhausted, "no polls while the log is full"));
  } else if (unoffered_.size() >= kMostUnofferedRounds) {
    Hold("the log could not be written");
    reporter_.ReportHeld(Fail(Code::kUnavailable, "no polls until the log can be written"));
  } else {
    return true;
  }
  return false;
}

// A hold is stored as it begins, so that a restart before its end still records the loss.
void Poller::Hold(std::string why) {
  if (!missed_.OnHeld(std::move(why))) return;
  memo_of_rounds_ = missed_.memo();
  // The state must not overtake the rounds that wait, and will go with them.
  if (unoffered_.empty()) intake_.Offer({}, State());
}

void Poller::EndRound() {
  round_is_open_ = false;
  if (round_.empty()) return;
  unoffered_.push_back(std::exchange(round_, {}));
  memo_of_rounds_ = missed_.memo();
  reporter_.Report(bus_.link_failure());
}

void Poller::OfferRounds() {
  if (unoffered_.empty()) return;
  std::vector<std::string> events;
  const Instant now = clock_.Now();
  for (const auto& round : std::exchange(unoffered_, {}))
    events.push_back(EncodeRound(run_id_, round, now));
  intake_.Offer(events, State());
  offered_ = true;
}

void Poller::RecordLoss(std::string reason) {
  OfferRounds();
  memo_of_rounds_ = missed_.memo();
  intake_.OfferLoss(storage::SkipCause::kUnknownCount, std::move(reason), State());
}

relay::StateChanges Poller::State() const { return {topic_.Put({0, memo_of_rounds_})}; }

}  // namespace forebay::modbus
