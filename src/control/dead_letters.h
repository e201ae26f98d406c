#pragma once

#include "control/execute.h"

namespace forebay::control {

Status Execute(storage::Log& log, const wire::DeadLetters& command, const OnReply& on_reply);

// What is staged stays staged, so a failure here is a delay and not a refusal.
inline Status CommitChange(storage::Log& log) {
  return Within("not written yet; a running relay applies it once the log can be written",
                log.Commit());
}

}  // namespace forebay::control
