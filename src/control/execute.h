// What each command does to a log, whether the relay has it open or the command line does.
#pragma once

#include <functional>

#include "control/wire.h"
#include "storage/log/log.h"

namespace forebay::control {

// Takes one reply. A failure ends the command.
using OnReply = std::function<Status(const wire::Reply&)>;
using Losses = Result<std::vector<storage::Skip>>;

// What a command needs of whoever has the log open. Called on any thread.
struct Host {
  storage::Log& log;
  std::function<std::string()> report_json;
  // Stages the loss of a lane's backlog, in step with whatever delivers from it.
  std::function<Losses(const storage::Lane&, storage::Sequence through, const std::string& cause)>
      drop;
};

bool ChangesLog(const wire::Command& command);

// A change is durable before it is replied to.
Status Execute(const Host& host, const wire::Command& command, const OnReply& on_reply);

}  // namespace forebay::control
