// How the log holds an event of this kind, and the columns that it gives.
#pragma once

#include "rows/envelope.h"
#include "sources/mqtt/messages/message.h"

namespace forebay::mqtt {

// `run_id` differs between any two runs, on any box.
std::string Encode(std::string_view run_id, const MqttMessage& message);

std::unique_ptr<rows::Envelope> MakeEnvelope(const config::RowShape& shape);
std::vector<config::EnvelopeColumn> RawColumns();
// "topic.N", "topic.N:", "property.NAME", "client_id" or "user", as config::SourceKind describes
// it.
Result<config::EnvelopeColumn> FindColumn(const std::string& key);

}  // namespace forebay::mqtt
