// How the log holds an event of this kind.
#pragma once

#include <string>

#include "base/buffer.h"
#include "rows/envelope.h"

namespace forebay::queue {

struct QueueEvent {
  std::string_view id;
  std::int64_t inserted_at_us = 0;
  std::int64_t expires_at_us = 0;
  std::int64_t dequeue_count = 0;
  std::string_view text;
};

std::string Encode(const QueueEvent& event);
// The result points into `stored` or `scratch`.
Result<QueueEvent> Decode(std::string_view stored, Buffer& scratch);

std::unique_ptr<rows::Envelope> MakeEnvelope(const config::RowShape& shape);

}  // namespace forebay::queue
