// What each command does to a log, whether the relay has it open or the command line does.
#pragma once

#include <functional>

#include "control/wire.h"
#include "relay/context.h"

namespace forebay::control {

// Takes one reply. A failure ends the command.
using OnReply = std::function<Status(const wire::Reply&)>;

// What a command needs of whoever has the log open. Called on any thread.
struct Host {
  relay::Context context;
  std::function<std::string()> report_json;
  std::function<void()> on_changed = [] {};  // by a command
};

bool ChangesLog(const wire::Command& command);

// A change is durable before it is replied to.
Status Execute(const Host& host, const wire::Command& command, const OnReply& on_reply);

}  // namespace forebay::control
