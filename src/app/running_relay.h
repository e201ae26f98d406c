// Puts the parts of a relay together and gives each its thread.
#pragma once

#include <functional>
#include <memory>

#include "admin/server.h"
#include "config/config.h"
#include "relay/checkpoint/catch_up.h"
#include "remote/state.h"

namespace forebay::app {

class RunningRelay {
 public:
  // Of a reloaded config. The rest needs a restart, or is a source that cannot start.
  enum class Applied { kNothing, kPart, kAll };

  // Fails only if the log or a listener cannot be opened; no remote service needs to be up. The
  // caller holds the folder's lock. `on_damage` is called, on any thread, if the log needs salvage.
  // `admin`, if there is one, shows this relay for as long as it runs. `reload` is the outcome of
  // the last reload, if this relay takes the place of one whose log was rebuilt.
  static Result<std::unique_ptr<RunningRelay>> Start(const config::Config& config,
                                                     const admin::ReloadReport& reload,
                                                     std::function<void(const Status&)> on_damage,
                                                     admin::Server* admin,
                                                     remote::ControlStore& control_store);

  // Reads credentials and certificates again, and restarts each source whose keys have changed. It
  // reports the outcome in a message and in the status. If `next` failed, all stays as it is.
  virtual Applied Reload(const Result<config::Config>& next) = 0;
  // The same for a config that differs from the running one by its push. A failure changes nothing.
  virtual Status TakePush(const config::Config& next) = 0;
  virtual void NotePush(const std::optional<admin::PushReport>& push) = 0;
  // Gives the backlog and the dead letters of a source that has left the config to one that is in
  // it.
  virtual Status Reassign(const std::string& from, const config::Source& to) = 0;
  // Puts back into the log the dead letters that the source has had since then.
  virtual Status RetryDeadLetters(const std::string& source, std::int64_t since_us) = 0;
  // The status warns for as long as the config that runs has no copy to fall back on.
  virtual void NoteCopyOfConfig(const Status& saved) = 0;
  // Call it every few seconds, and after a reload. It tries again to start sources that a reload
  // could not, and removes what sources that have left the config no longer need.
  virtual void Tend() = 0;
  // As reloads have left it.
  virtual const config::Config& config() const = 0;
  virtual const Clock& clock() const = 0;
  virtual relay::CatchUp::Progress CheckCatchUp() = 0;
  virtual admin::Report LatestReport() const = 0;

  // Hands partitions over, stops intake, waits up to `for_acks` for what was sent, then syncs and
  // checkpoints.
  virtual Status Stop(Duration for_acks) = 0;
  // May wait long for a thread that is stuck in a name look-up or a connect.
  virtual ~RunningRelay() = default;
};

}  // namespace forebay::app
