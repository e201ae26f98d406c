#pragma once

#include "sources/kind.h"

namespace forebay::modbus {

// Reads each tag once, and shows its value in every byte order. It leaves alone an RTU line that a
// running relay may be using.
void Check(const config::Source& source, const sources::LocalRelay& local,
           sources::Findings& findings);

}  // namespace forebay::modbus
