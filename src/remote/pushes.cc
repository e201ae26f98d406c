#include "remote/pushes.h"

#include "base/messages.h"
#include "base/text.h"
#include "config/reload.h"
#include "remote/order.h"

namespace forebay::remote {
namespace {

// The variable or the file that it needs may turn up.
constexpr Duration kBetweenTriesOfARefusedPush = 1min;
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

}  // namespace

bool PushIsSettled(const ControlState& state) {
  const config::Push wanted = WantedOrder(state);
  return HasFailed(state, wanted) || (SourcesOf(wanted) == state.running && state.is_applied);
}

std::optional<admin::PushReport> Pushes::Step() {
  const config::Gateway& gateway = host_.config().gateway;
  if (!gateway.is_controlled()) return std::nullopt;
  // At the start, the push that was kept may have been refused.
  if (store_.state()->running != host_.config().push) {
    trial_.reset();
    Note([this](ControlState& state) {
      state.running = host_.config().push;
      state.ways_back.clear();
    });
  }
  JudgeRunningPush();
  RetryLetters();
  // After a change of groups, it first has to see what the new groups have.
  if (const auto state = store_.state();
      state->folder == gateway.control_folder &&
      state->addresses == AddressesOf(gateway.name, gateway.groups))
    TakeWantedPush();
  const std::shared_ptr<const ControlState> state = store_.state();
  return admin::PushReport{state->running ? state->running->version : 0,
                           state->running ? state->running->address : "", !state->ways_back.empty(),
                           state->failure.version, state->failure.reason};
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
  if (SourcesOf(wanted) == state->running) {
    if (!state->failure.reason.empty() && !HasFailed(*state, wanted))
      Note([](ControlState& next) { next.failure = {}; });
    return;
  }
  if (HasFailed(*state, wanted) &&
      (state->failure.taken_back || clock_.Now() < try_refused_push_at_))
    return;
  const Status taken = Take(SourcesOf(wanted));
  try_refused_push_at_ = clock_.Now() + kBetweenTriesOfARefusedPush;
  const std::string reason =
      taken.ok() ? "" : fmt::format("{} was refused: {}", NameOfOrder(wanted), OnOneLine(taken));
  if (!taken.ok() && reason == state->failure.reason) return;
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
  way.marks = MarksOf(report, way.sources);
  // The way back is on the disk before the push can do any harm.
  Status taken = store_.Update([&](ControlState& state) {
    state.running = push;
    state.is_applied = false;
    if (state.ways_back.size() == kMostWaysBack) state.ways_back.erase(state.ways_back.begin() + 1);
    if (!way.sources.empty()) state.ways_back.push_back(way);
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

void Pushes::JudgeRunningPush() {
  const std::shared_ptr<const ControlState> state = store_.state();
  if (state->ways_back.empty()) return;
  if (!trial_) trial_.emplace(state->ways_back.back(), clock_.Now());
  const Result<bool> passed = trial_->Judge(host_.Report(), clock_.Now());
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
  const Result<config::Config> earlier = host_.ConfigWith(way.to);
  const Status back = earlier.ok() ? host_.Apply(*earlier) : earlier.status();
  const std::string reason =
      back.ok() ? fmt::format("{} was taken back: {}", NameOfOrder(bad), OnOneLine(harm))
                : fmt::format("{} does harm: {}. The gateway cannot go back: {}", NameOfOrder(bad),
                              OnOneLine(harm), OnOneLine(back));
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

void Pushes::RetryLetters() {
  const std::shared_ptr<const ControlState> state = store_.state();
  for (const auto& [source, since_us] : state->retry_letters_since_us) {
    // It fails while the log has no room, or cannot be written.
    if (!host_.RetryLetters(source, since_us).ok()) continue;
    Note([done = source](ControlState& next) { next.retry_letters_since_us.erase(done); });
  }
}

}  // namespace forebay::remote
