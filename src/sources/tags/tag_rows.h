// Tag rows: the columns, the format and the envelope of a kind whose events are readings.
#pragma once

#include <memory>
#include <string>

#include "sources/kind.h"
#include "sources/tags/reading.h"

namespace forebay::tags {

// A new value for the identity column run_id, as BeginEvent takes it.
std::string NewRunId();
// The first bytes of a stored event. The kind appends its payload.
std::string BeginEvent(std::string_view run_id);

// For UseTagRows.
void DeclareTagRows(sources::Kind& kind);
std::unique_ptr<rows::Envelope> MakeTagEnvelope(std::unique_ptr<Decoder> decoder,
                                                const config::RowShape& shape);

// Fills in the kind's columns, format and envelope.
template <typename KindsDecoder>
void UseTagRows(sources::Kind& kind) {
  DeclareTagRows(kind);
  kind.envelope = [](const config::RowShape& shape) {
    return MakeTagEnvelope(std::make_unique<KindsDecoder>(shape.splitting.options), shape);
  };
}

}  // namespace forebay::tags
