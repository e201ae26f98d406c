#pragma once

#include "rows/envelope.h"

namespace forebay::eventhubs {

// Reads a stored event, which is an AMQP message.
std::unique_ptr<rows::Envelope> MakeEnvelope(const config::RowShape& shape);

}  // namespace forebay::eventhubs
