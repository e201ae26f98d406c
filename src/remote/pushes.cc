#include "remote/pushes.h"

#include "base/messages.h"
#include "base/text.h"
#include "base/time_text.h"
#include "config/reload.h"
#include "remote/order.h"

namespace forebay::remote {
namespace {

// The variable or the file that it needs may turn up.
constexpr Duration kBetweenTriesOfARefusedPush = 1min;
constexpr Duration kBetweenTriesOfAKeptPush = 10s;
constexpr Duration kShortRun = 1min;
constexpr int kMostShortRuns = 5;
// A restart takes at most this much off a trial's age.
constexpr Duration kBetweenNotesOnATrial = 10min;
constexpr std::size_t kMostWaysBack = 3;
constexpr std::size_t kLongestReason = 2000;

// The most specific push. If there is none, the result has no text, and is the last withdrawal.
config::Push WantedOrder(const ControlState& state) {
  config::Push withdrawal;
  for (const std::string& address : state.addresses) {
    const auto found = state.pushes.find(address);
    if (found == state.pushes.end()) continue;
    if (!found->second.text.empty()) return found->second;
    if (found->second.version > withdrawal.version) withdrawal = found->second;
  }
  return withdrawal;
}

std::optional<config::Push> SourcesOf(const config::Push& order) {
  return order.text.empty() ? std::nullopt : std::optional(order);
}

bool HasFailed(const ControlState& state, const config::Push& order) {
  return !state.failure.reason.empty() && state.failure.version == order.version;
}

std::string NameOfOrder(const config::Push& order) {
  return order.text.empty() ? "the return to the gateway's own sources" : order.name;
}

std::string OnOneLine(const Status& status) {
  return std::string(CutText(ReplaceAll(Message(status), "\n", "; "), kLongestReason));
}

// "push 7:4: …" becomes "line 4: …", in a sentence that has named the push already.
std::string WithPlainLines(const std::string& mistakes, const config::Push& push) {
  if (push.text.empty()) return mistakes;
  return ReplaceAll(ReplaceAll(mistakes, push.name + ": ", ""), push.name + ":", "line ");
}

// Events that came to one of them could as well have come to the other.
// Of the other kinds, those that can tell a renamed source have done so at the reload.
bool ReadTheSame(const config::Source& a, const config::Source& b) {
  return a.kind == b.kind && a.listen && a.listen == b.listen;
}

}  // namespace

bool PushKillsTheRelay(const ControlState& state) {
  return !state.ways_back.empty() && state.ways_back.back().short_runs >= kMostShortRuns;
}

RunOnTrial::RunOnTrial(ControlStore& store) : store_(store) {
  if (store_.state()->ways_back.empty()) return;
  store_.Update([](ControlState& state) { ++state.ways_back.back().short_runs; }).IgnoreError();
}

// NOLINTNEXTLINE(bugprone-exception-escape): only for want of memory.
RunOnTrial::~RunOnTrial() {
  if (store_.state()->ways_back.empty()) return;
  store_.Update([](ControlState& state) { state.ways_back.back().short_runs = 0; }).IgnoreError();
}

bool PushIsSettled(const ControlState& state) {
  const config::Push wanted = WantedOrder(state);
  return HasFailed(state, wanted) || (SourcesOf(wanted) == state.running && state.is_applied);
}

std::optional<admin::PushReport> Pushes::Step() {
  const config::Gateway& gateway = host_.config().gateway;
  if (!gateway.is_controlled()) return std::nullopt;
  // While it had no control_folder, the gateway has run its own sources.
  if (!has_no_sources() && store_.state()->running != host_.config().push) {
    trial_.reset();
    Note([this](ControlState& state) {
      state.running = host_.config().push;
      state.ways_back.clear();
    });
  }
  const admin::Report status = host_.Report();
  pulse_.Observe(status, clock_.Now());
  has_no_sources() ? StartKeptPush() : JudgeRunningPush(status);
  RetryLetters();
  // After a change of groups, it first has to see what the new groups have.
  if (const auto state = store_.state();
      state->folder == gateway.control_folder &&
      state->addresses == AddressesOf(gateway.name, gateway.groups))
    TakeWantedPush();
  const std::shared_ptr<const ControlState> state = store_.state();
  const config::Push running = state->running.value_or(config::Push());
  admin::PushReport report{running.version, running.address, !state->ways_back.empty(),
                           state->failure.version, state->failure.reason};
  if (!has_no_sources()) return report;
  report.failed_version = running.version;
  report.failure = "the gateway runs no source: " + why_no_sources_;
  return report;
}

void Pushes::StartKeptPush() {
  const std::shared_ptr<const ControlState> state = store_.state();
  // This run is among the short ones too.
  if (!state->ways_back.empty() && state->ways_back.back().short_runs > kMostShortRuns) {
    return GoBack(Fail(Code::kAborted, "the relay died {} times in a row, each within a minute",
                       kMostShortRuns));
  }
  if (!state->running || clock_.Now() < try_kept_push_at_) return;
  try_kept_push_at_ = clock_.Now() + kBetweenTriesOfAKeptPush;
  const Result<config::Config> config = host_.ConfigWith(state->running);
  why_no_sources_ = OnOneLine(config.ok() ? host_.Apply(*config) : config.status());
}

Outcome Pushes::OutcomeOf(const config::Push& order, std::string outcome,
                          std::string output) const {
  WriteMessage(output.empty() ? Level::kInfo : Level::kError, "remote control", "",
               output.empty() ? NameOfOrder(order) + " is applied" : output);
  return {.order_id = order.version,
          .address = order.address,
          .order_text = order.text.empty() ? "push --withdraw" : "push",
          .outcome = std::move(outcome),
          .output = std::move(output),
          .at_us = clock_.WallMicros()};
}

void Pushes::TakeWantedPush() {
  const std::shared_ptr<const ControlState> state = store_.state();
  const config::Push wanted = WantedOrder(*state);
  if (SourcesOf(wanted) == state->running && (state->running || !has_no_sources())) {
    if (!state->failure.reason.empty() && !HasFailed(*state, wanted))
      Note([](ControlState& next) { next.failure = {}; });
    return;
  }
  if (HasFailed(*state, wanted) &&
      (state->failure.taken_back || clock_.Now() < try_refused_push_at_))
    return;
  const Status taken = Take(SourcesOf(wanted));
  try_refused_push_at_ = clock_.Now() + kBetweenTriesOfARefusedPush;
  const std::string reason = taken.ok() ? ""
                                        : fmt::format("{} was refused: {}", NameOfOrder(wanted),
                                                      WithPlainLines(OnOneLine(taken), wanted));
  if (HasFailed(*state, wanted) && reason == state->failure.reason) return;
  Note([&](ControlState& next) {
    next.failure = {taken.ok() ? 0 : wanted.version, reason};
    next.Report(OutcomeOf(wanted, taken.ok() ? "applied" : "refused", reason));
  });
}

Status Pushes::Take(const std::optional<config::Push>& push) {
  ASSIGN_OR_RETURN(const config::Config next, host_.ConfigWith(push));
  const std::shared_ptr<const ControlState> before = store_.state();
  const admin::Report report = host_.Report();
  std::set<std::string> staying;
  for (const config::Source& source : next.sources) staying.insert(Lower(source.name));
  WayBack way{before->running, clock_.WallMicros(),
              SourcesBefore(report, SourcesWrittenOtherwise(host_.config(), next), staying)};
  // The push that it replaces may have done harm that has not been judged yet.
  if (!before->ways_back.empty()) {
    for (const auto& [name, earlier] : before->ways_back.back().sources)
      way.sources[name] = earlier;
  }
  if (push && push->skips_trial) way.sources.clear();
  for (const config::Source& source : next.sources) {
    const std::optional<Duration> patience = pulse_.Patience(source.name, clock_.Now());
    if (const auto tried = way.sources.find(Lower(source.name));
        patience && tried != way.sources.end())
      tried->second.patience_s = std::chrono::ceil<std::chrono::seconds>(*patience).count();
  }
  way.marks = MarksOf(report, way.sources);
  // The way back is on the disk before the push can do any harm.
  Status taken = store_.Update([&](ControlState& state) {
    state.running = push;
    state.is_applied = false;
    if (state.ways_back.size() == kMostWaysBack) state.ways_back.erase(state.ways_back.begin() + 1);
    way.sources.empty() ? state.ways_back.clear() : state.ways_back.push_back(way);
  });
  if (taken.ok()) taken = host_.Apply(next);
  if (taken.ok()) trial_.reset();
  Note([&](ControlState& state) {
    state.is_applied = true;
    if (taken.ok()) return;
    state.running = before->running;
    state.ways_back = before->ways_back;
  });
  return taken;
}

void Pushes::JudgeRunningPush(const admin::Report& report) {
  const std::shared_ptr<const ControlState> state = store_.state();
  if (state->ways_back.empty()) return;
  const Instant now = clock_.Now();
  if (!trial_) {
    trial_.emplace(state->ways_back.back(), now);
    note_trial_at_ = now + kShortRun;
  }
  if (now >= note_trial_at_) {
    note_trial_at_ = now + kBetweenNotesOnATrial;
    Note([&](ControlState& next) {
      next.ways_back.back().tried_for_s = trial_->age(now) / 1s;
      next.ways_back.back().short_runs = 0;
    });
  }
  const Result<bool> passed = trial_->Judge(report, now);
  for (const auto& [name, before] : state->ways_back.back().sources) {
    if (before.patience_s == 0 || trial_->Awaits(name)) continue;
    Note([heard = name](ControlState& next) {
      next.ways_back.back().sources[heard].patience_s = 0;
    });
  }
  if (passed.ok() && !*passed) return;
  trial_.reset();
  if (!passed.ok()) return GoBack(passed.status());
  Note([](ControlState& next) { next.ways_back.clear(); });
}

void Pushes::GoBack(const Status& harm) {
  const std::shared_ptr<const ControlState> state = store_.state();
  const WayBack& way = state->ways_back.back();
  // With no push running, the order on trial is a withdrawal.
  const config::Push bad = state->running.value_or(
      WantedOrder(*state).text.empty() ? WantedOrder(*state) : config::Push());
  const std::vector<config::Source> of_the_push = host_.config().sources;
  const Result<config::Config> earlier = host_.ConfigWith(way.to);
  const Status back = earlier.ok() ? host_.Apply(*earlier) : earlier.status();
  const std::string reason = back.ok()
                                 ? fmt::format("{} was taken back: {}{}", NameOfOrder(bad),
                                               OnOneLine(harm), ReturnBacklogs(of_the_push))
                                 : fmt::format("{} does harm: {}. The gateway cannot go back: {}",
                                               NameOfOrder(bad), OnOneLine(harm), OnOneLine(back));
  Note([&](ControlState& next) {
    // If a later push has been taken back before this one, that stays barred.
    next.failure = {next.failure.taken_back ? next.failure.version : bad.version, reason, true};
    next.Report(OutcomeOf(bad, back.ok() ? "taken back" : "failed", reason));
    next.ways_back.pop_back();
    if (!back.ok()) return next.ways_back.clear();
    next.running = way.to;
    // The earlier push goes on with its trial, and is not to blame for what has just happened.
    if (!next.ways_back.empty())
      next.ways_back.back().marks = MarksOf(host_.Report(), next.ways_back.back().sources);
    for (const config::Source& source : earlier->sources) {
      if (way.sources.contains(Lower(source.name)))
        next.retry_letters_since_us[source.name] = way.pushed_at_us;
    }
  });
}

std::string Pushes::ReturnBacklogs(const std::vector<config::Source>& of_the_push) {
  const auto those_only_in = [](std::vector<config::Source> sources,
                                const std::vector<config::Source>& others) {
    std::erase_if(sources, [&](const config::Source& source) {
      return std::ranges::count(others, source.name, &config::Source::name) > 0;
    });
    return sources;
  };
  const std::vector<config::Source> gone = those_only_in(of_the_push, host_.config().sources);
  const std::vector<config::Source> back = those_only_in(host_.config().sources, of_the_push);
  std::string advice;
  for (const config::Source& source : gone) {
    const auto reads_the_same = std::bind_front(&ReadTheSame, source);
    if (std::ranges::count_if(gone, reads_the_same) == 1 &&
        std::ranges::count_if(back, reads_the_same) == 1 &&
        host_.Reassign(source.name, *std::ranges::find_if(back, reads_the_same)).ok())
      continue;
    const std::vector<admin::SourceReport> reports = host_.Report().sources;
    const auto left = std::ranges::find(reports, source.name, &admin::SourceReport::name);
    if (left != reports.end() && left->backlog.events + left->dead_letters > 0)
      advice += fmt::format(". The events of its source {0} wait until a push has {0} again",
                            source.name);
  }
  return advice;
}

void Pushes::RetryLetters() {
  const std::shared_ptr<const ControlState> state = store_.state();
  for (const auto& [source, since_us] : state->retry_letters_since_us) {
    // It fails while the log has no room, or cannot be written.
    if (!host_.RetryLetters(source, since_us).ok()) continue;
    Note([done = source](ControlState& next) { next.retry_letters_since_us.erase(done); });
  }
}

}  // namespace forebay::remote
