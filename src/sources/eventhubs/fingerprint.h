#pragma once

#include <cstdint>
#include <string_view>

namespace forebay::eventhubs {

// Tells an event from another that a fail-over has given the same sequence number. It is a digest
// of the enqueued time and the body; offsets and delivery headers can change while the event does
// not. Logs and checkpoints store it, so it must never change.
std::uint64_t Fingerprint(std::string_view message);

}  // namespace forebay::eventhubs
