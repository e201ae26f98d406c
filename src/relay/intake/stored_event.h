// The stored form of queue messages and HTTP events. What is decoded points into `scratch`.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/buffer.h"
#include "base/status.h"

namespace forebay::relay {

struct QueueEvent {
  std::string_view id;
  std::int64_t inserted_at_us = 0;
  std::int64_t expires_at_us = 0;
  std::int64_t dequeue_count = 0;
  std::string_view text;
};

struct HttpEvent {
  std::string_view run_id;
  std::string_view content_type;
  std::string_view body;
};

std::string Encode(const QueueEvent& event);
std::string Encode(const HttpEvent& event);
Result<QueueEvent> DecodeQueueEvent(std::string_view stored, Buffer& scratch);
Result<HttpEvent> DecodeHttpEvent(std::string_view stored, Buffer& scratch);

}  // namespace forebay::relay
