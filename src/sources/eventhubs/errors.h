// What the errors of Event Hubs mean, and what to do about them.
#pragma once

#include <optional>

#include "amqp/connection.h"

namespace forebay::eventhubs {

enum class Right { kListen, kSend };

// `right` is the one that was needed. Of the description, only the TrackingId is repeated.
Status Explain(const amqp::Error& error, Right right, bool uses_entra);

// If the error only means that the service is busy, the wait that it asks for.
std::optional<Duration> WaitAskedFor(const amqp::Error& error);

}  // namespace forebay::eventhubs
