#pragma once

#include "rows/envelope.h"

namespace forebay::eventhubs {

// Reads a stored event, which is an AMQP message.
std::unique_ptr<rows::Envelope> MakeEnvelope(const config::RowShape& shape);

// A property or an annotation, as config::SourceKind::find_column describes it.
Result<config::EnvelopeColumn> FindProperty(const std::string& key);
constexpr const char* kColumnAdvice =
    R"(For one of the event's own, write "property.NAME" or "annotation.NAME")";

}  // namespace forebay::eventhubs
