// The XML of Queue Storage.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "relay/intake/queue_link.h"

namespace forebay::queue {

// Unavailable, quoting nothing, unless `xml` is a whole list of at most 32 usable messages.
Result<std::vector<relay::QueueMessage>> ReadMessages(std::string_view xml, bool peeked = false);

// Fails for text that XML cannot carry.
Result<std::string> WriteMessage(std::string_view text);

}  // namespace forebay::queue
