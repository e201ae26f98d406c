#pragma once

#include "config/config.h"
#include "sources/heard.h"

namespace forebay::http {

// As sources::Kind::overhear. It answers 503, so that the sender keeps the event and tries again.
// It asks for no token, since no sender has one before `init` has ended, and nothing is stored.
Result<sources::Heard> Overhear(const config::Source& source, Duration span);

}  // namespace forebay::http
