#pragma once

#include "control/execute.h"

namespace forebay::control {

Status Execute(const relay::Context& context, const wire::DeadLetters& command,
               const OnReply& on_reply);

}  // namespace forebay::control
