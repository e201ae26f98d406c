// What each command does to a log, whether the relay has it open or the command line does.
#pragma once

#include <functional>

#include "proto/control.pb.h"
#include "storage/log.h"

namespace forebay::control {

// Takes one reply. A failure ends the command.
using OnReply = std::function<Status(const wire::Reply&)>;

wire::Reply ToReply(const storage::Skip& range);
bool ChangesLog(const wire::Command& command);

// A change is durable before it is replied to.
Status Execute(storage::Log& log, const wire::Command& command, const OnReply& on_reply);

}  // namespace forebay::control
