#pragma once

#include "sources/kind.h"

namespace forebay::eventhubs {

sources::Kind MakeKind();

}  // namespace forebay::eventhubs
