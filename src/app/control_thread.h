// Looks for news in the control folder, and runs the commands that it finds, on a thread of its
// own.
#pragma once

#include <random>

#include "auth/workspace.h"
#include "base/backoff.h"
#include "base/worker.h"
#include "relay/delivery/attempts.h"
#include "remote/commands.h"
#include "remote/inbox.h"

namespace forebay::app {

class ControlThread {
 public:
  // `store` and `uplink` must outlive it. The commands get `config_file`. `on_commands_done` is
  // called on this thread.
  ControlThread(const relay::Context& context, const config::Gateway& gateway,
                const std::filesystem::path& config_file, remote::ControlStore& store,
                relay::Uplink& uplink, std::function<void()> on_commands_done);
  // It kills a command that is still running.
  ~ControlThread();

 private:
  Instant Step();
  // Returns when to look again.
  Instant Look();
  Instant PaidForAt(std::int64_t bytes) const;
  Duration Between(Duration least, Duration most);

  Health& health_;
  relay::DataBudget& budget_;
  const Duration interval_;
  remote::ControlStore& store_;
  const std::function<void()> on_commands_done_;
  std::stop_source stop_;
  auth::Workspace workspace_;
  remote::Volume volume_;
  remote::Inbox inbox_;
  remote::Commands commands_;
  relay::Attempts attempts_;
  Backoff backoff_;
  std::mt19937_64 random_;
  Instant look_at_;
  Signal wake_;
  std::optional<Worker> worker_;
};

}  // namespace forebay::app
