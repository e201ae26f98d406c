// The batch writer for Zerobus' JSON and protobuf records.
#pragma once

#include <functional>
#include <memory>

#include "relay/delivery/sink.h"

namespace forebay::rows {

// Appends the row of one of the open event's records. After a failure, `out` may hold a part of
// one.
using WriteRecord = std::function<Status(std::int64_t record, Buffer& out)>;

// The records are written in place as a repeated protobuf field numbered 1, so that the sink can
// send the bytes as they are.
std::unique_ptr<relay::BatchWriter> MakeRecordBatch(WriteRecord write, std::int64_t expected_bytes);

// Fails if no request could carry a row of this size.
Status CheckRowSize(std::int64_t bytes);

}  // namespace forebay::rows
