// Decides which push a gateway runs: it applies the most specific one, puts it on trial, and goes
// back if it does harm. A state machine for the thread that reloads the relay.
#pragma once

#include "config/config.h"
#include "remote/pulse.h"
#include "remote/trial.h"

namespace forebay::remote {

// True if the gateway runs the push that applies to it, or has given up on that push for now.
bool PushIsSettled(const ControlState& state);

// True if the relay has died too often under the push that is on trial. It must then start with
// config::NoSources, and goes back.
bool PushKillsTheRelay(const ControlState& state);

// Counts this run of the relay as a short one, until it has lasted or has ended in good order.
class RunOnTrial {
 public:
  explicit RunOnTrial(ControlStore& store);
  RunOnTrial(const RunOnTrial&) = delete;
  ~RunOnTrial();

 private:
  ControlStore& store_;
};

class Pushes {
 public:
  // The relay.
  class Host {
   public:
    virtual ~Host() = default;
    virtual const config::Config& config() const = 0;
    virtual admin::Report Report() = 0;
    // The relay's config with the sources of `push`, or with its own. It changes nothing.
    virtual Result<config::Config> ConfigWith(const std::optional<config::Push>& push) = 0;
    // Reloads what ConfigWith has last given. A failure changes nothing.
    virtual Status Apply(const config::Config& config) = 0;
    // As RunningRelay::Reassign.
    virtual Status Reassign(const std::string& from, const config::Source& to) = 0;
    // Retries the dead letters that the source has had since then.
    virtual Status RetryLetters(const std::string& source, std::int64_t since_us) = 0;
  };

  Pushes(Host& host, ControlStore& store, const Clock& clock)
      : host_(host), store_(store), clock_(clock) {}

  // Call it every second or so. It returns nothing if the gateway takes no pushes.
  std::optional<admin::PushReport> Step();

 private:
  bool has_no_sources() const { return host_.config().push == config::NoSources(); }
  void StartKeptPush();
  void JudgeRunningPush(const admin::Report& report);
  void GoBack(const Status& harm);
  // After going back: gives the events of each source that the push had renamed to the source of
  // the old name. It returns advice on the events that it cannot move.
  std::string ReturnBacklogs(const std::vector<config::Source>& of_the_push);
  void RetryLetters();
  void TakeWantedPush();
  Status Take(const std::optional<config::Push>& push);
  // The store tries again if it cannot save the change.
  void Note(const std::function<void(ControlState&)>& change) {
    store_.Update(change).IgnoreError();
  }
  Outcome OutcomeOf(const config::Push& order, std::string outcome, std::string output = "") const;

  Host& host_;
  ControlStore& store_;
  const Clock& clock_;
  std::optional<Trial> trial_;
  Pulse pulse_;
  Instant note_trial_at_;
  Instant try_refused_push_at_;
  Instant try_kept_push_at_;
  std::string why_no_sources_ = "its record of orders could not be read";
};

}  // namespace forebay::remote
